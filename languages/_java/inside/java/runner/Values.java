package fixmine;

import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.Charset;
import java.util.AbstractList;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;

/** Writes a value on one line: as Java would have it, or else in angle brackets with what its `toString` gives. */
final class Values {
  private static final int MAX_LENGTH = 2000;
  private static final int MAX_DEPTH = 6;

  private final boolean wantsCode;

  private Values(boolean wantsCode) {
    this.wantsCode = wantsCode;
  }

  /** A result, in which a collection is written as `[1, 2]`. */
  static String shown(Object value) {
    return new Values(false).whole(value);
  }

  /** An input, in which a collection is written as the code that makes it. */
  static String asCode(Object value) {
    return new Values(true).whole(value);
  }

  /** As `Type: message`. Every library's failures go by one name, and then have nothing that looks like a type. */
  static String gist(Throwable error) {
    if (error == null) {
      return "";
    }
    String message = messageOf(error).trim();
    String name = error.getClass().getSimpleName();
    if (error instanceof AssertionError) {
      name = "AssertionError";
      message = message.replaceAll("\\s+", " ").replaceFirst("^([\\w.]+):", "$1");
    }
    return cut(message.isEmpty() ? name : name + ": " + message);
  }

  static String messageOf(Throwable error) {
    try {
      return error.getMessage() == null ? "" : error.getMessage();
    } catch (RuntimeException unreadable) {
      return "";
    }
  }

  private String whole(Object value) {
    try {
      return cut(written(value, 0));
    } catch (RuntimeException | LinkageError | AssertionError | StackOverflowError unreadable) {
      return "<" + value.getClass().getSimpleName() + " object>";
    }
  }

  private String written(Object value, int depth) {
    if (value == null || value instanceof Boolean || value instanceof Integer) {
      return String.valueOf(value);
    }
    if (value instanceof String || value instanceof Character) {
      return quoted(value.toString(), value instanceof String ? '"' : '\'');
    }
    if (value instanceof Number && isFromJdk(value)) {
      return number((Number) value, depth);
    }
    if (value instanceof Enum) {
      return ((Enum<?>) value).getDeclaringClass().getSimpleName() + "." + ((Enum<?>) value).name();
    }
    if (value instanceof Class) {
      return ((Class<?>) value).getSimpleName() + ".class";
    }
    if (value instanceof Throwable) {
      return "<" + gist((Throwable) value).replace("\n", "\\n") + ">";
    }
    if (value instanceof Charset || value instanceof Locale) {
      return value instanceof Charset
          ? "Charset.forName(\"" + value + "\")"
          : "Locale.forLanguageTag(\"" + ((Locale) value).toLanguageTag() + "\")";
    }
    return depth >= MAX_DEPTH ? "…" : container(value, each -> written(each, depth + 1));
  }

  private String container(Object value, Function<Object, String> inner) {
    if (value.getClass().isArray()) {
      String items = listed(itemsOf(value), inner);
      return wantsCode ? "new " + value.getClass().getSimpleName() + " {" + items + "}" : "[" + items + "]";
    }
    if (value instanceof Optional) {
      Optional<?> optional = (Optional<?>) value;
      return optional.isPresent() ? "Optional.of(" + inner.apply(optional.get()) + ")" : "Optional.empty()";
    }
    // A project's own collection may be more than its items.
    boolean isPlain = !wantsCode || isFromJdk(value);
    if (value instanceof Collection && isPlain) {
      String items = listed((Collection<?>) value, inner);
      return !wantsCode ? "[" + items + "]" : (value instanceof Set ? "Set.of(" : "Arrays.asList(") + items + ")";
    }
    if (value instanceof Map && isPlain) {
      String sign = wantsCode ? ", " : ": ";
      String items =
          listed(((Map<?, ?>) value).entrySet(), each -> inner.apply(each.getKey()) + sign + inner.apply(each.getValue()));
      return wantsCode ? "Map.of(" + items + ")" : "{" + items + "}";
    }
    return described(value);
  }

  private String number(Number value, int depth) {
    String name = value.getClass().getSimpleName();
    if (value instanceof BigDecimal || value instanceof BigInteger) {
      return "new " + name + "(\"" + value + "\")";
    }
    if (Double.isNaN(value.doubleValue()) || Double.isInfinite(value.doubleValue())) {
      double sign = value.doubleValue();
      return name + "." + (sign > 0 ? "POSITIVE_INFINITY" : sign < 0 ? "NEGATIVE_INFINITY" : "NaN");
    }
    if (!wantsCode || value instanceof Double) {
      return value.toString();
    }
    if (value instanceof Byte || value instanceof Short) {
      return (depth == 0 ? "(" + name.toLowerCase(Locale.ROOT) + ") " : "") + value;
    }
    return value instanceof Long ? value + "L" : value instanceof Float ? value + "f" : described(value);
  }

  private static String described(Object value) {
    Class<?> type = value.getClass();
    String name = type.isSynthetic() || type.isAnonymousClass() ? "anonymous" : type.getSimpleName().split("\\$")[0];
    String text = value.toString();
    boolean saysNothing = text == null || text.startsWith(type.getName() + "@") || text.startsWith("Mock for ");
    if (saysNothing) {
      return "<" + name + " object>";
    }
    String escaped = quoted(text, '"');
    escaped = escaped.substring(1, escaped.length() - 1).replace("\\\"", "\"");
    return "<" + (text.startsWith(name) ? "" : name + " ") + escaped + ">";
  }

  private static boolean isFromJdk(Object value) {
    return value.getClass().getName().startsWith("java.");
  }

  static List<Object> itemsOf(Object array) {
    return new AbstractList<Object>() {
      @Override
      public Object get(int at) {
        return Array.get(array, at);
      }

      @Override
      public int size() {
        return Array.getLength(array);
      }
    };
  }

  /** No more of them are written than can be shown. */
  private static <T> String listed(Iterable<T> items, Function<? super T, String> write) {
    StringBuilder text = new StringBuilder();
    for (T item : items) {
      if (text.length() > MAX_LENGTH) {
        break;
      }
      text.append(text.length() == 0 ? "" : ", ").append(write.apply(item));
    }
    return text.toString();
  }

  private static String quoted(String text, char quote) {
    StringBuilder code = new StringBuilder().append(quote);
    for (int each : text.codePoints().limit(MAX_LENGTH).toArray()) {
      int escape = ("\b\t\n\f\r\\" + quote).indexOf(each);
      if (escape >= 0) {
        code.append('\\').append(("btnfr\\" + quote).charAt(escape));
      } else if (isVisible(each)) {
        code.appendCodePoint(each);
      } else {
        for (char unit : Character.toChars(each)) {
          code.append('\\').append('u').append(Integer.toHexString(0x10000 | unit), 1, 5);
        }
      }
    }
    return code.append(quote).toString();
  }

  private static boolean isVisible(int character) {
    int type = Character.getType(character);
    boolean isHidden = type == Character.CONTROL || type == Character.FORMAT || type == Character.SURROGATE;
    return character == ' ' || !(isHidden || Character.isSpaceChar(character));
  }

  private static String cut(String text) {
    boolean isLong = text.codePointCount(0, text.length()) > MAX_LENGTH;
    return isLong ? text.substring(0, text.offsetByCodePoints(0, MAX_LENGTH)) + "…" : text;
  }
}
