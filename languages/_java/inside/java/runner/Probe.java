package fixmine;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/** One evaluation of an assertion in an instrumented file of tests. It reports the subject's value, and whether it held. */
public final class Probe {
  // For each assertion of a test: how many evaluations are reported, and how many more if they fail.
  private static final int FIRST = 100;
  private static final int MORE_FAILURES = 50;
  // How often a statement of a test is watched for changes.
  private static final int WATCHED_RUNS = 3;

  private static Reporter reporter;
  private static Test running = new Test(null);

  private final Test test = current();
  private final int key;
  private final int number;
  private final Map<String, Object> variables = new LinkedHashMap<>();
  private final List<Class<?>> expected = new ArrayList<>();
  private final List<String> fragments = new ArrayList<>();
  private Object[] watched = {};
  private long state;
  private boolean hasEnded;
  private boolean hasRun;
  private boolean hasValue;
  private Object value;
  private Throwable error;

  /** What a library takes as the code that should throw. */
  public interface Action {
    void run() throws Throwable;
  }

  /** What is known of the test that is running. */
  private static final class Test {
    final String id;
    final Map<Integer, Integer> evaluations = new HashMap<>();
    final Map<Integer, Integer> lateFailures = new HashMap<>();
    final Map<String, String> variables = new LinkedHashMap<>();
    final Map<String, String> parameters = new LinkedHashMap<>();
    final Set<Integer> acting = new TreeSet<>();
    final Set<Object> lines = new LinkedHashSet<>();

    Test(String id) {
      this.id = id;
    }
  }

  private Probe(int key) {
    this.key = key;
    number = test.evaluations.merge(key, 1, Integer::sum) - 1;
  }

  static void reportTo(Reporter to) {
    reporter = to;
  }

  public static synchronized Probe at(int key) {
    return new Probe(key);
  }

  /** An input of the test's case. Unless it `isFixed`, the test assigns to it, and an example cannot fill it in. */
  public static synchronized void given(String name, Object input, boolean isFixed) {
    Test test = current();
    test.lines.addAll(Tracing.take());
    (isFixed ? test.variables : test.parameters).put(name, Values.asCode(input));
    Tracing.take();
  }

  private static Test current() {
    String id = reporter == null ? null : reporter.openTest();
    if (id != null && !id.equals(running.id)) {
      running = new Test(id);
    }
    return running;
  }

  public Probe watching(Object... objects) {
    if (number < WATCHED_RUNS) {
      watched = objects;
      state = Fingerprint.of(objects);
    }
    return this;
  }

  public Probe with(String name, Object input) {
    variables.put(name, input);
    return this;
  }

  /** The test itself looks for an exception of this type, or of another that it names. */
  public Probe expecting(Class<?> type) {
    expected.add(type);
    return this;
  }

  public Probe saying(String fragment) {
    fragments.add(fragment);
    return this;
  }

  // A primitive stays one, so that the assertion's own overloads are chosen as they were.
  public <T> T value(T subject) {
    hasValue = hasRun = true;
    value = subject;
    return subject;
  }

  public boolean value(boolean subject) {
    return value(Boolean.valueOf(subject));
  }

  public char value(char subject) {
    return value(Character.valueOf(subject));
  }

  public byte value(byte subject) {
    return value(Byte.valueOf(subject));
  }

  public short value(short subject) {
    return value(Short.valueOf(subject));
  }

  public int value(int subject) {
    return value(Integer.valueOf(subject));
  }

  public long value(long subject) {
    return value(Long.valueOf(subject));
  }

  public float value(float subject) {
    return value(Float.valueOf(subject));
  }

  public double value(double subject) {
    return value(Double.valueOf(subject));
  }

  public <T extends Throwable> T message(T subject) {
    value(subject == null ? null : Values.messageOf(subject));
    return subject;
  }

  /** Its result's `run` suits the interface of any library. */
  public Runnable calling(Action subject) {
    return () -> {
      hasRun = true;
      try {
        subject.run();
      } catch (Throwable thrown) {
        error = thrown;
        Probe.<RuntimeException>rethrow(thrown);
      }
    };
  }

  @SuppressWarnings("unchecked")
  private static <T extends Throwable> void rethrow(Throwable thrown) throws T {
    throw (T) thrown;
  }

  /** A statement that is no assertion has run. */
  public void passed() {
    synchronized (Probe.class) {
      if (watched.length > 0 && Fingerprint.of(watched) != state) {
        test.acting.add(key);
      }
    }
  }

  public void threw(Throwable thrown) {
    if (!hasRun) {
      error = thrown;
    }
    boolean isExpected = expected.stream().anyMatch(type -> type.isInstance(thrown));
    report(isExpected && fragments.stream().allMatch(Values.messageOf(thrown)::contains), thrown);
  }

  public void end() {
    report(expected.isEmpty(), null);
  }

  private void report(boolean held, Throwable failure) {
    synchronized (Probe.class) {
      if (hasEnded || reporter == null) {
        return;
      }
      hasEnded = true;
      if (number >= FIRST && (held || test.lateFailures.merge(key, 1, Integer::sum) > MORE_FAILURES)) {
        return;
      }
      test.lines.addAll(Tracing.take());
      passed();
      Map<String, String> inputs = new LinkedHashMap<>(test.variables);
      variables.forEach((name, input) -> inputs.put(name, Values.asCode(input)));
      reporter.observed(
          "event", "observed", "test", test.id, "key", key, "number", number, "held", held,
          "value", hasValue ? Values.shown(value) : null,
          "error", Values.gist(error),
          "message", error == null ? "" : Values.shown(Values.messageOf(error)),
          "failure", held ? "" : Values.gist(failure),
          "variables", inputs, "parameters", test.parameters, "acting", test.acting, "lines", test.lines);
      test.lines.clear();
      // Writing a value runs its `toString`, which the test did not.
      Tracing.take();
    }
  }
}
