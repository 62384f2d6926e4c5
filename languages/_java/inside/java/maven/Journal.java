package fixmine;

/** The driver's job for this run of Maven, and the file in which it is told what happened. */
final class Journal {
  /** Null when a person or an agent has started Maven. */
  static final Fields JOB =
      System.getenv("FIXMINE_MAVEN_JOB") == null
          ? null
          : new Fields(System.getenv("FIXMINE_MAVEN_JOB"));

  private static final Json OUT = JOB == null ? null : new Json(JOB.one("journal"));

  private Journal() {}

  static void write(Object... fields) {
    if (OUT != null) {
      OUT.send(fields);
    }
  }

  static boolean isOnline() {
    return JOB != null && JOB.has("isOnline");
  }
}
