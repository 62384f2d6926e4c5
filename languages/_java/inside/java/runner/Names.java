package fixmine;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Makes the ids of tests: the file, the classes from the outermost, and the method. */
final class Names {
  private final Map<String, String> files;
  private final Map<String, Integer> counts = new HashMap<>();

  Names(Fields job) {
    files = job.pairs("class");
  }

  String fileOf(String className) {
    return files.get(className);
  }

  /**
   * The first class is the one that runs; the others are nested in it, or are members of its suite.
   */
  String ofClasses(List<String> classes) {
    String previous = classes.isEmpty() ? "" : classes.get(0);
    StringBuilder id = new StringBuilder(files.getOrDefault(previous, "")).append("::");
    id.append(previous.substring(previous.lastIndexOf('.') + 1).replace("$", "::"));
    for (String each : classes) {
      if (!each.equals(previous)) {
        id.append("::")
            .append(each.substring(Math.max(each.lastIndexOf('.'), each.lastIndexOf('$')) + 1));
      }
      previous = each;
    }
    return id.toString();
  }

  /**
   * For a test that has only a label, such as {@code rounds[0: EUR]}. Call it once for each, in
   * order.
   */
  String ofLabel(List<String> classes, String label) {
    String method = label;
    if (label.startsWith("[") && label.endsWith(")") && label.contains("(")) {
      // JUnitParams puts the method last.
      method = label.substring(label.lastIndexOf('(') + 1, label.length() - 1);
    } else {
      for (int at = 1; at < label.length() && method.equals(label); at++) {
        if ("[(".indexOf(label.charAt(at)) >= 0) {
          method = label.substring(0, at).trim();
        }
      }
    }
    String id = ofClasses(classes) + "::" + method.replace('[', '(').replace(']', ')');
    counts.put(id, counts.getOrDefault(id, 0) + 1);
    return method.equals(label) ? id : id + "[" + counts.get(id) + "]";
  }
}
