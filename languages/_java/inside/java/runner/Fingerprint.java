package fixmine;

import java.io.ByteArrayOutputStream;
import java.io.StringWriter;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;

/** A number that changes when objects do, or the nearest of those that they hold. It reads their fields directly. */
final class Fingerprint {
  private static final int MAX_OBJECTS = 2000;

  private static final ClassValue<List<Field>> FIELDS =
      new ClassValue<List<Field>>() {
        @Override
        protected List<Field> computeValue(Class<?> type) {
          List<Field> found = new ArrayList<>();
          for (Class<?> owner = type; owner != null && !isClosed(owner); owner = owner.getSuperclass()) {
            for (Field each : owner.getDeclaredFields()) {
              // What is transient is mostly a cache.
              if ((each.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT)) == 0) {
                each.setAccessible(true);
                found.add(each);
              }
            }
          }
          return found;
        }
      };

  private Fingerprint() {}

  static long of(Object[] roots) {
    List<Object> found = new ArrayList<>(Arrays.asList(roots));
    Set<Object> known = Collections.newSetFromMap(new IdentityHashMap<>());
    long print = 0;
    for (int at = 0; at < found.size(); at++) {
      Object each = found.get(at);
      print = print * 31 + ownState(each);
      try {
        for (Object part : each != null && !isValue(each) && known.add(each) ? partsOf(each) : Collections.emptyList()) {
          if (found.size() >= MAX_OBJECTS) {
            break;
          }
          found.add(part);
        }
      } catch (ReflectiveOperationException | RuntimeException | LinkageError unreadable) {
        // A module keeps it closed, or another thread is changing it.
      }
    }
    return print;
  }

  private static boolean isValue(Object object) {
    boolean isPlain = object instanceof Number || object instanceof Boolean || object instanceof Character;
    boolean isText = object instanceof CharSequence || object instanceof StringWriter || object instanceof AtomicBoolean;
    return (isPlain || isText) && isClosed(object.getClass());
  }

  private static int ownState(Object object) {
    if (object != null && object.getClass() == ByteArrayOutputStream.class) {
      return ((ByteArrayOutputStream) object).size();
    }
    return object != null && isValue(object) ? object.toString().hashCode() : System.identityHashCode(object);
  }

  private static Iterable<?> partsOf(Object object) throws IllegalAccessException {
    if (object.getClass().isArray()) {
      return Values.itemsOf(object);
    }
    List<Object> parts = new ArrayList<>();
    if (!isClosed(object.getClass())) {
      for (Field each : FIELDS.get(object.getClass())) {
        parts.add(each.get(object));
      }
    } else if (object instanceof Collection) {
      return (Collection<?>) object;
    } else if (object instanceof Map) {
      ((Map<?, ?>) object).entrySet().stream().limit(MAX_OBJECTS)
          .forEach(each -> Collections.addAll(parts, each.getKey(), each.getValue()));
    } else if (object instanceof AtomicReference) {
      parts.add(((AtomicReference<?>) object).get());
    }
    return parts;
  }

  /** The JDK's fields may not be read, and a mock only keeps a record of its calls. */
  private static boolean isClosed(Class<?> type) {
    return type.getClassLoader() == null || type.getName().startsWith("java.") || type.getName().contains("ockito");
  }
}
