package fixmine;

import java.net.ConnectException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Sends the grader's events, for the tests that are wanted. */
final class Reporter {
  private static final int MESSAGE_LENGTH = 600;

  final Selection selection;
  final Names names;

  /** Whether only the ids are asked for. What makes cases must still run. */
  final boolean onlyCollects;

  private final Json events;
  private final String planted;
  private final Set<String> collected = new HashSet<>();
  private final Set<String> ended = new HashSet<>();
  private boolean isAtPlanted;
  private String open;
  private long since = System.nanoTime();

  Reporter(Fields job) {
    events = new Json(job.one("events"));
    selection = new Selection(job);
    names = new Names(job);
    onlyCollects = job.has("onlyCollects");
    planted = job.one("planted");
    if (job.has("observes")) {
      Probe.reportTo(this);
    }
  }

  synchronized void collected(Collection<String> tests) {
    List<String> fresh = new ArrayList<>();
    for (String test : tests) {
      if (!isAtPlanted && selection.wants(test) && collected.add(test)) {
        fresh.add(test);
      }
    }
    if (!fresh.isEmpty()) {
      events.send("event", "collected", "tests", fresh, "planted", plantedIds());
    }
  }

  /**
   * Also call it before a class is set up, for the test that comes first, so that a hang there has
   * a test to blame.
   */
  synchronized void start(String test) {
    if (reports(test) && !idOf(test).equals(open)) {
      open = idOf(test);
      events.send("event", "start", "test", open);
    }
  }

  /** A test's time, and its lines, include whatever has been set up since the test before. */
  synchronized void result(String test, String status, Throwable error) {
    collected(Collections.singleton(test));
    if (!reports(test)) {
      Tracing.take();
      return;
    }
    ended.add(test);
    sendLines(test);
    double seconds = (System.nanoTime() - since) / 1e9;
    events.send(
        "event",
        "result",
        "test",
        idOf(test),
        "status",
        status,
        "seconds",
        seconds,
        "message",
        gist(error));
    open = null;
    since = System.nanoTime();
  }

  /**
   * A class or a maker of cases has failed: before these tests could run, or else as it cleaned up
   * after them.
   */
  synchronized void holderFailed(List<String> tests, boolean isSkipped, Throwable error) {
    List<String> waiting = new ArrayList<>(tests);
    waiting.removeAll(ended);
    for (String test : waiting.isEmpty() && !isSkipped ? tests : waiting) {
      result(test, isSkipped ? "skipped" : waiting.isEmpty() ? "failed" : "error", error);
    }
  }

  /** One that was announced for its class, and then made no case. */
  synchronized void closeOpenTest() {
    if (open != null) {
      result(open, "skipped", null);
    }
  }

  /** From here on, whatever runs is the planted test. */
  synchronized void reportPlanted() {
    isAtPlanted = true;
  }

  void loadError(String className, Throwable error) {
    events.send("event", "load-error", "file", names.fileOf(className), "message", gist(error));
  }

  synchronized String openTest() {
    return open;
  }

  /** The probe's event, if a test is running. */
  synchronized void observed(Object... event) {
    if (open != null) {
      events.send(event);
    }
  }

  void finished() {
    events.send("event", "finished");
  }

  private void sendLines(String test) {
    List<?> lines = Tracing.take();
    if (!lines.isEmpty() && !isAtPlanted) {
      events.send("event", "lines", "test", test, "lines", lines);
    }
  }

  private boolean reports(String test) {
    return isAtPlanted || (!onlyCollects && selection.wants(test));
  }

  private String idOf(String test) {
    return isAtPlanted ? planted : test;
  }

  private List<String> plantedIds() {
    return planted == null ? Collections.emptyList() : Collections.singletonList(planted);
  }

  /**
   * The error, for people, and its root cause, which is what tells a missing database from a bug.
   */
  private static String gist(Throwable error) {
    if (error == null) {
      return "";
    }
    try {
      Throwable root = error;
      for (int depth = 0;
          depth < 30 && root.getCause() != null && !isNetwork(root.getCause());
          depth++) {
        root = root.getCause();
      }
      return cut(error) + (root == error ? "" : "\nCaused by: " + cut(root));
    } catch (RuntimeException unprintable) {
      return error.getClass().getName();
    }
  }

  /** The error around one of these says which server it was. */
  private static boolean isNetwork(Throwable error) {
    return error instanceof ConnectException;
  }

  private static String cut(Throwable error) {
    String text = error.toString().replaceAll("\\s*\\R\\s*", " ").trim();
    return text.substring(0, Math.min(text.length(), MESSAGE_LENGTH));
  }
}
