"""Lock and install projects that Gradle builds."""
