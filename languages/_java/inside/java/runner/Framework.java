package fixmine;

import java.util.List;

/** A way to find and run tests. */
interface Framework {
  /** Those of these classes that are selected. A class that is no test is passed over. */
  void run(List<Class<?>> classes);

  /** The whole class, whatever the selection and the project's tags. */
  void runPlanted(Class<?> planted);
}
