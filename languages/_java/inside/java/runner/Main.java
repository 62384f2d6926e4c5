package fixmine;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Runs the tests of some classes, and then a planted one. The argument is the path of its job. */
public final class Main {
  private Main() {}

  public static void main(String[] arguments) {
    int status = 1;
    try {
      run(new Fields(arguments[0]), new File(arguments[0]));
      status = 0;
    } catch (Throwable error) {
      error.printStackTrace();
    } finally {
      System.out.flush();
      System.err.flush();
      // Tests leave threads and shutdown hooks behind.
      Runtime.getRuntime().halt(status);
    }
  }

  private static void run(Fields job, File file) throws ReflectiveOperationException {
    file.delete();
    // As in Surefire, these are set once the JVM has started.
    for (Map.Entry<String, String> each : job.pairs("property").entrySet()) {
      System.setProperty(each.getKey(), each.getValue());
    }
    Reporter reporter = new Reporter(job);
    List<Class<?>> classes = new ArrayList<>();
    for (String name : job.pairs("class").keySet()) {
      try {
        classes.add(Class.forName(name, false, Main.class.getClassLoader()));
      } catch (ClassNotFoundException | LinkageError error) {
        reporter.loadError(name, error);
      }
    }
    Framework framework =
        job.has("platform") ? new Platform(job, reporter) : new JUnit4(job, reporter);
    framework.run(classes);
    reporter.closeOpenTest();
    if (job.has("planted")) {
      reporter.reportPlanted();
      framework.runPlanted(Class.forName(job.one("plantedClass")));
    }
    reporter.finished();
  }
}
