package fixmine;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Writes one JSON object a line. It uses no library, since the tests' class path is the project's.
 */
public final class Json {
  private final OutputStream out;

  public Json(String path) {
    try {
      out = new FileOutputStream(path, true);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  /** Names and values in turn. A value is null, a number, a boolean, a map, an iterable or text. */
  public synchronized void send(Object... fields) {
    Map<Object, Object> object = new LinkedHashMap<>();
    for (int at = 0; at < fields.length; at += 2) {
      object.put(fields[at], fields[at + 1]);
    }
    StringBuilder line = new StringBuilder();
    write(object, line);
    try {
      out.write(line.append('\n').toString().getBytes(StandardCharsets.US_ASCII));
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private static void write(Object value, StringBuilder to) {
    String separator = "";
    if (value == null || value instanceof Number || value instanceof Boolean) {
      to.append(value);
    } else if (value instanceof Map) {
      to.append('{');
      for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
        quote(String.valueOf(entry.getKey()), to.append(separator));
        write(entry.getValue(), to.append(':'));
        separator = ",";
      }
      to.append('}');
    } else if (value instanceof Iterable) {
      to.append('[');
      for (Object item : (Iterable<?>) value) {
        write(item, to.append(separator));
        separator = ",";
      }
      to.append(']');
    } else {
      quote(value.toString(), to);
    }
  }

  private static void quote(String text, StringBuilder to) {
    to.append('"');
    for (char each : text.toCharArray()) {
      if (each < ' ' || each > '~' || each == '"' || each == '\\') {
        to.append('\\').append('u').append(Integer.toHexString(0x10000 | each), 1, 5);
      } else {
        to.append(each);
      }
    }
    to.append('"');
  }
}
