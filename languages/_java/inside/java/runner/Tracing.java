package fixmine;

import java.io.File;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;

/** The agent that tells which of the traced lines have run. It goes before JaCoCo's own. */
public final class Tracing {
  private static Callable<?> tracer;

  private Tracing() {}

  /** The tracer has a class loader of its own, since the project may use another version of ASM. */
  public static void premain(String path, Instrumentation instrumentation) throws Exception {
    Fields job = new Fields(path);
    URL[] jars = new URL[job.all("tracerJar").size()];
    for (int at = 0; at < jars.length; at++) {
      jars[at] = new File(job.all("tracerJar").get(at)).toURI().toURL();
    }
    ClassLoader loader = new URLClassLoader(jars, ClassLoader.getSystemClassLoader().getParent());
    tracer =
        (Callable<?>)
            loader.loadClass("fixmine.Tracer").getConstructor(String.class).newInstance(path);
    instrumentation.addTransformer((ClassFileTransformer) tracer);
  }

  /**
   * The pairs of a path and a line that have run since the last call. None, unless lines are
   * traced.
   */
  static List<?> take() {
    try {
      return tracer == null ? Collections.emptyList() : (List<?>) tracer.call();
    } catch (Exception error) {
      throw new IllegalStateException("cannot read JaCoCo's data", error);
    }
  }
}
