package fixmine;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.platform.engine.DiscoverySelector;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestDescriptor;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.EngineFilter;
import org.junit.platform.launcher.Launcher;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TagFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/**
 * Runs tests on the JUnit Platform, through the part of its API that every version from 1.0 to 6
 * has.
 */
final class Platform implements Framework, TestExecutionListener {
  private static final String JUPITER = "[engine:junit-jupiter]";
  private static final Pattern CASE =
      Pattern.compile("(?:invocation|dynamic-test|dynamic-container):#(\\d+)]");

  private final Fields job;
  private final Reporter reporter;
  private final Launcher launcher = LauncherFactory.create();
  // By JUnit's unique id.
  private final Map<String, String> ids = new HashMap<>();
  private TestPlan plan;

  Platform(Fields job, Reporter reporter) {
    this.job = job;
    this.reporter = reporter;
  }

  @Override
  public void run(List<Class<?>> classes) {
    plan = discoverThoseThatLoad(classes);
    Set<DiscoverySelector> selectors = new LinkedHashSet<>();
    Set<String> unwanted = new HashSet<>();
    List<String> tests = new ArrayList<>();
    for (TestIdentifier engine : plan.getRoots()) {
      for (TestIdentifier leaf : leaves(engine, new ArrayList<>())) {
        String id = idOf(leaf);
        if (leaf.isTest()) {
          tests.add(id);
        }
        if (leaf == engine || !isWanted(leaf) || (leaf.isTest() && reporter.onlyCollects)) {
          unwanted.add(leaf.getUniqueId());
        } else {
          select(leaf, selectors);
        }
      }
    }
    reporter.collected(tests);
    if (!selectors.isEmpty()) {
      launcher.execute(
          tagged(new ArrayList<>(selectors)).filters(new Without(unwanted)).build(), this);
    }
  }

  @Override
  public void runPlanted(Class<?> planted) {
    launcher.execute(
        request(Collections.singletonList(DiscoverySelectors.selectClass(planted))).build(), this);
  }

  private TestPlan discoverThoseThatLoad(List<Class<?>> classes) {
    try {
      return discover(classes);
    } catch (RuntimeException | LinkageError together) {
      List<Class<?>> loading = new ArrayList<>();
      for (Class<?> each : classes) {
        try {
          discover(Collections.singletonList(each));
          loading.add(each);
        } catch (RuntimeException | LinkageError error) {
          reporter.loadError(each.getName(), error);
        }
      }
      return discover(loading);
    }
  }

  private TestPlan discover(List<Class<?>> classes) {
    List<DiscoverySelector> selectors = new ArrayList<>();
    for (Class<?> each : classes) {
      selectors.add(DiscoverySelectors.selectClass(each));
    }
    return launcher.discover(tagged(selectors).build());
  }

  private LauncherDiscoveryRequestBuilder request(List<DiscoverySelector> selectors) {
    return LauncherDiscoveryRequestBuilder.request()
        .selectors(selectors)
        .configurationParameters(job.pairs("parameter"));
  }

  private LauncherDiscoveryRequestBuilder tagged(List<DiscoverySelector> selectors) {
    LauncherDiscoveryRequestBuilder request = request(selectors);
    if (job.has("tag")) {
      request.filters(TagFilter.includeTags(job.all("tag")));
    }
    if (job.has("excludedTag")) {
      request.filters(TagFilter.excludeTags(job.all("excludedTag")));
    }
    if (job.has("engine")) {
      request.filters(EngineFilter.includeEngines(job.all("engine")));
    }
    if (job.has("excludedEngine")) {
      request.filters(EngineFilter.excludeEngines(job.all("excludedEngine")));
    }
    return request;
  }

  /**
   * Jupiter can run single cases. For other engines the class is selected, and its other tests are
   * filtered out.
   */
  private void select(TestIdentifier leaf, Set<DiscoverySelector> selectors) {
    String unique = leaf.getUniqueId();
    if (!unique.startsWith(JUPITER)) {
      List<String> classes = classesOf(leaf);
      if (!classes.isEmpty()) {
        selectors.add(DiscoverySelectors.selectClass(classes.get(0)));
      }
      return;
    }
    boolean hasCases =
        !leaf.isTest()
            && sourceOf(leaf) instanceof MethodSource
            && !unique.contains("[class-template:");
    Set<Integer> cases = hasCases ? reporter.selection.casesOf(idOf(leaf)) : null;
    if (cases == null) {
      selectors.add(DiscoverySelectors.selectUniqueId(unique));
      return;
    }
    String[] kinds =
        unique.contains("/[test-factory:")
            ? new String[] {"dynamic-test", "dynamic-container"}
            : new String[] {"test-template-invocation"};
    for (int number : cases) {
      for (String kind : kinds) {
        selectors.add(
            DiscoverySelectors.selectUniqueId(unique + "/[" + kind + ":#" + number + "]"));
      }
    }
  }

  @Override
  public void testPlanExecutionStarted(TestPlan started) {
    plan = started;
  }

  @Override
  public void dynamicTestRegistered(TestIdentifier test) {
    if (test.isTest()) {
      reporter.collected(Collections.singleton(idOf(test)));
    }
  }

  @Override
  public void executionStarted(TestIdentifier started) {
    if (started.isTest()) {
      reporter.start(idOf(started));
    } else if (started.getParentId().isPresent()) {
      List<String> tests = testsIn(started);
      if (!tests.isEmpty()) {
        reporter.start(tests.get(0));
      }
    }
  }

  @Override
  public void executionSkipped(TestIdentifier skipped, String reason) {
    for (String test : testsIn(skipped)) {
      reporter.result(test, "skipped", null);
    }
  }

  @Override
  public void executionFinished(TestIdentifier finished, TestExecutionResult result) {
    Throwable error = result.getThrowable().orElse(null);
    boolean isAborted = result.getStatus() == TestExecutionResult.Status.ABORTED;
    boolean hasPassed = result.getStatus() == TestExecutionResult.Status.SUCCESSFUL;
    if (finished.isTest()) {
      reporter.result(
          idOf(finished), hasPassed ? "passed" : isAborted ? "skipped" : "failed", error);
    } else if (!hasPassed) {
      reporter.holderFailed(testsIn(finished), isAborted, error);
    }
  }

  /**
   * The wanted ones, in order. What has made no case yet stands for its listed cases, or else for
   * itself.
   */
  private List<String> testsIn(TestIdentifier holder) {
    Set<String> tests = new LinkedHashSet<>();
    for (TestIdentifier leaf : leaves(holder, new ArrayList<>())) {
      if (leaf.getParentId().isPresent() && reporter.selection.wants(idOf(leaf))) {
        tests.add(idOf(leaf));
      }
      tests.addAll(reporter.selection.listedIn(idOf(leaf)));
    }
    return new ArrayList<>(tests);
  }

  private boolean isWanted(TestIdentifier leaf) {
    return leaf.isTest()
        ? reporter.selection.wants(idOf(leaf))
        : reporter.selection.wantsAnyOf(idOf(leaf));
  }

  private List<TestIdentifier> leaves(TestIdentifier from, List<TestIdentifier> found) {
    Set<TestIdentifier> children = plan.getChildren(from);
    if (children.isEmpty()) {
      found.add(from);
    }
    for (TestIdentifier child : children) {
      leaves(child, found);
    }
    return found;
  }

  private synchronized String idOf(TestIdentifier test) {
    String unique = test.getUniqueId();
    if (!ids.containsKey(unique)) {
      boolean isLabelled = test.isTest() && !unique.contains(JUPITER);
      ids.put(
          unique,
          isLabelled
              ? reporter.names.ofLabel(classesOf(test), test.getDisplayName())
              : byMethod(test));
    }
    return ids.get(unique);
  }

  private String byMethod(TestIdentifier test) {
    StringBuilder id = new StringBuilder(reporter.names.ofClasses(classesOf(test)));
    for (TestIdentifier each : pathTo(test)) {
      if (sourceOf(each) instanceof MethodSource) {
        id.append("::").append(((MethodSource) sourceOf(each)).getMethodName());
        break;
      }
    }
    List<String> numbers = new ArrayList<>();
    for (Matcher found = CASE.matcher(test.getUniqueId()); found.find(); ) {
      numbers.add(found.group(1));
    }
    return numbers.isEmpty() ? id.toString() : id + "[" + String.join(".", numbers) + "]";
  }

  /** Those around its method. A dynamic test may name any class as its source. */
  private List<String> classesOf(TestIdentifier test) {
    List<String> classes = new ArrayList<>();
    for (TestIdentifier each : pathTo(test)) {
      if (sourceOf(each) instanceof MethodSource) {
        break;
      }
      if (sourceOf(each) instanceof ClassSource) {
        classes.add(((ClassSource) sourceOf(each)).getClassName());
      }
    }
    return classes;
  }

  private List<TestIdentifier> pathTo(TestIdentifier test) {
    List<TestIdentifier> path = new ArrayList<>();
    for (TestIdentifier each = test; each != null; each = plan.getParent(each).orElse(null)) {
      path.add(0, each);
    }
    return path;
  }

  private static TestSource sourceOf(TestIdentifier test) {
    return test.getSource().orElse(null);
  }

  private static final class Without implements PostDiscoveryFilter {
    private final Set<String> unwanted;

    Without(Set<String> unwanted) {
      this.unwanted = unwanted;
    }

    @Override
    public FilterResult apply(TestDescriptor test) {
      return FilterResult.includedIf(!unwanted.contains(test.getUniqueId().toString()));
    }
  }
}
