package fixmine;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** What the driver tells a program: a file of names and values, each ended by a null character. */
public final class Fields {
  private final Map<String, List<String>> values = new HashMap<>();

  public Fields(String path) {
    String[] words;
    try {
      words =
          new String(Files.readAllBytes(Paths.get(path)), StandardCharsets.UTF_8).split("\0", -1);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    for (int at = 0; at + 1 < words.length; at += 2) {
      if (!has(words[at])) {
        values.put(words[at], new ArrayList<>());
      }
      values.get(words[at]).add(words[at + 1]);
    }
  }

  public boolean has(String name) {
    return values.containsKey(name);
  }

  /** Null if there is none. */
  public String one(String name) {
    return has(name) ? values.get(name).get(0) : null;
  }

  public List<String> all(String name) {
    return values.getOrDefault(name, Collections.emptyList());
  }

  /** For values that are written as {@code key=value}. */
  public Map<String, String> pairs(String name) {
    Map<String, String> pairs = new LinkedHashMap<>();
    for (String each : all(name)) {
      int sign = each.indexOf('=');
      pairs.put(each.substring(0, sign), each.substring(sign + 1));
    }
    return pairs;
  }
}
