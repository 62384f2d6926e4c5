"""Run Gradle inside the runtime."""
