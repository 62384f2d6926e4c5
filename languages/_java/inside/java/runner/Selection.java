package fixmine;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/**
 * Which tests are wanted. A case has an id such as {@code method[2]}, or {@code method[2.1]} if it
 * is nested.
 */
final class Selection {
  // JUnit can pick cases but not leave them out, and does not tell beforehand how many there are.
  private static final int MORE_CASES = 5000;

  private final boolean isListed;
  private final Set<String> listed;
  private final Set<String> skipped;
  private final Map<String, List<String>> listedIn;
  private final Map<String, List<String>> skippedIn;

  Selection(Fields job) {
    isListed = job.has("isListed");
    listed = new HashSet<>(job.all("test"));
    skipped = new HashSet<>(job.all("skip"));
    List<String> left = new ArrayList<>(job.all("test"));
    left.removeAll(skipped);
    listedIn = byHolder(left);
    skippedIn = byHolder(job.all("skip"));
  }

  boolean wants(String test) {
    return !skipped.contains(test) && (!isListed || listed.contains(test));
  }

  /** For a method or a class whose cases are only known once it runs. */
  boolean wantsAnyOf(String holder) {
    return wants(holder) || !listedIn(holder).isEmpty();
  }

  List<String> listedIn(String holder) {
    return listedIn.getOrDefault(holder, Collections.emptyList());
  }

  /** The numbers of the cases of a method that are to run, or null for all. */
  Set<Integer> casesOf(String method) {
    if (!wants(method)) {
      return numbers(listedIn(method));
    }
    TreeSet<Integer> unwanted = numbers(skippedIn.getOrDefault(method, Collections.emptyList()));
    if (unwanted.isEmpty()) {
      return null;
    }
    Set<Integer> cases = new TreeSet<>();
    for (int number = 1; number < unwanted.last() + MORE_CASES; number++) {
      cases.add(number);
    }
    cases.removeAll(unwanted);
    return cases;
  }

  private static TreeSet<Integer> numbers(List<String> cases) {
    TreeSet<Integer> numbers = new TreeSet<>();
    for (String each : cases) {
      int start = each.lastIndexOf('[') + 1;
      int dot = each.indexOf('.', start);
      numbers.add(Integer.valueOf(each.substring(start, dot < 0 ? each.length() - 1 : dot)));
    }
    return numbers;
  }

  /** The cases among these ids, under their method and under each class around it. */
  private static Map<String, List<String>> byHolder(List<String> tests) {
    Map<String, List<String>> found = new HashMap<>();
    for (String test : tests) {
      for (int end = test.endsWith("]") ? test.lastIndexOf('[') : -1;
          end > 0;
          end = test.lastIndexOf("::", end - 1)) {
        String holder = test.substring(0, end);
        if (!found.containsKey(holder)) {
          found.put(holder, new ArrayList<>());
        }
        found.get(holder).add(test);
      }
    }
    return found;
  }
}
