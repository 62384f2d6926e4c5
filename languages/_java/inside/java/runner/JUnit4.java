package fixmine;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.Test;
import org.junit.experimental.categories.Category;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.Request;
import org.junit.runner.RunWith;
import org.junit.runner.Runner;
import org.junit.runner.manipulation.Filter;
import org.junit.runner.manipulation.NoTestsRemainException;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;

/** Runs tests of JUnit 4, and those of JUnit 3 through it. */
final class JUnit4 extends RunListener implements Framework {
  private final Fields job;
  private final Reporter reporter;
  // These describe the class that is running.
  private final Map<Description, String> ids = new HashMap<>();
  private Class<?> running;
  private String status;
  private Throwable error;

  JUnit4(Fields job, Reporter reporter) {
    this.job = job;
    this.reporter = reporter;
  }

  @Override
  public void run(List<Class<?>> classes) {
    for (Class<?> each : classes) {
      try {
        if (holdsTests(each)) {
          runSelected(each);
        }
      } catch (NoTestsRemainException none) {
        reporter.closeOpenTest();
      } catch (LinkageError failure) {
        reporter.loadError(each.getName(), failure);
      }
    }
  }

  @Override
  public void runPlanted(Class<?> planted) {
    execute(describe(planted));
  }

  private void runSelected(Class<?> type) throws NoTestsRemainException {
    Runner runner = describe(type);
    List<Description> children = runner.getDescription().getChildren();
    if (children.size() == 1 && isLoadError(children.get(0))) {
      execute(runner);
      return;
    }
    List<String> tests = testsIn(runner.getDescription(), new ArrayList<>());
    reporter.collected(tests);
    if (!tests.isEmpty() && !reporter.onlyCollects) {
      new Wanted().apply(runner);
      reporter.start(tests.get(0));
      execute(runner);
    }
  }

  private Runner describe(Class<?> type) {
    running = type;
    Runner runner = Request.aClass(type).getRunner();
    ids.clear();
    name(runner.getDescription(), Collections.singletonList(type.getName()));
    return runner;
  }

  private void execute(Runner runner) {
    JUnitCore core = new JUnitCore();
    core.addListener(this);
    core.run(runner);
  }

  private void name(Description described, List<String> around) {
    List<String> classes = new ArrayList<>(around);
    if (described.getMethodName() != null && described.isTest()) {
      classes.add(described.getClassName());
      ids.put(described, reporter.names.ofLabel(classes, described.getMethodName()));
    } else if (!described.getDisplayName().startsWith("[") && described.getTestClass() != null) {
      classes.add(described.getClassName());
    }
    for (Description child : described.getChildren()) {
      name(child, classes);
    }
  }

  /** A runner may report a test that it did not describe. */
  private String idOf(Description test) {
    if (!ids.containsKey(test)) {
      String label = test.getMethodName() == null ? test.getDisplayName() : test.getMethodName();
      ids.put(test, reporter.names.ofLabel(Collections.singletonList(running.getName()), label));
    }
    return ids.get(test);
  }

  private List<String> testsIn(Description holder, List<String> found) {
    if (ids.containsKey(holder)
        && reporter.selection.wants(ids.get(holder))
        && isInCategories(holder)) {
      found.add(ids.get(holder));
    }
    for (Description child : holder.getChildren()) {
      testsIn(child, found);
    }
    return found;
  }

  @Override
  public void testStarted(Description test) {
    status = "passed";
    error = null;
    if (!isLoadError(test)) {
      reporter.start(idOf(test));
    }
  }

  @Override
  public void testFailure(Failure failure) {
    if (isLoadError(failure.getDescription())) {
      reporter.loadError(running.getName(), failure.getException());
    } else {
      ended(failure, false);
    }
  }

  @Override
  public void testAssumptionFailure(Failure failure) {
    ended(failure, true);
  }

  @Override
  public void testIgnored(Description ignored) {
    reporter.holderFailed(testsIn(ignored, new ArrayList<>()), true, null);
  }

  @Override
  public void testFinished(Description test) {
    if (!isLoadError(test)) {
      reporter.result(idOf(test), status, error);
    }
  }

  private void ended(Failure failure, boolean isSkipped) {
    if (failure.getDescription().isSuite()) {
      reporter.holderFailed(
          testsIn(failure.getDescription(), new ArrayList<>()), isSkipped, failure.getException());
    } else if (!"failed".equals(status)) {
      status = isSkipped ? "skipped" : "failed";
      error = failure.getException();
    }
  }

  private static boolean isLoadError(Description test) {
    return "initializationError".equals(test.getMethodName());
  }

  private boolean isInCategories(Description test) {
    return (!job.has("tag") || isIn(test, job.all("tag")))
        && !(job.has("excludedTag") && isIn(test, job.all("excludedTag")));
  }

  private static boolean isIn(Description test, List<String> categories) {
    Category ofClass =
        test.getTestClass() == null ? null : test.getTestClass().getAnnotation(Category.class);
    for (Category given : new Category[] {test.getAnnotation(Category.class), ofClass}) {
      for (Class<?> each : given == null ? new Class<?>[0] : given.value()) {
        if (extendsAny(each, categories)) {
          return true;
        }
      }
    }
    return false;
  }

  private static boolean extendsAny(Class<?> type, List<String> names) {
    for (Class<?> each : type.getInterfaces()) {
      if (extendsAny(each, names)) {
        return true;
      }
    }
    return names.contains(type.getName())
        || (type.getSuperclass() != null && extendsAny(type.getSuperclass(), names));
  }

  private static boolean holdsTests(Class<?> type) {
    if (Modifier.isAbstract(type.getModifiers())) {
      return false;
    }
    for (Class<?> each = type; each != null; each = each.getSuperclass()) {
      for (Method method : each.getDeclaredMethods()) {
        boolean isSuite =
            method.getName().equals("suite") && Modifier.isStatic(method.getModifiers());
        if (isSuite || method.isAnnotationPresent(Test.class)) {
          return true;
        }
      }
    }
    return type.isAnnotationPresent(RunWith.class)
        || junit.framework.Test.class.isAssignableFrom(type);
  }

  private final class Wanted extends Filter {
    @Override
    public boolean shouldRun(Description described) {
      return !testsIn(described, new ArrayList<>()).isEmpty();
    }

    @Override
    public String describe() {
      return "the selected tests";
    }
  }
}
