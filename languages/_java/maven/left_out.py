"""The goals that are taken out of every build, as patterns for `plugin:goal@execution`."""

_CHECKS = (
    *(
        "checkstyle",
        "pmd",
        "spotbugs",
        "findbugs",
        "enforcer",
        "animal-sniffer",
        "modernizer",
        "forbiddenapis",
    ),
    *("japicmp", "revapi", "clirr", "duplicate-finder", "dependency-check", "ossindex", "sonar", "versions"),
    *(
        "apache-rat",
        "license",
        "spotless",
        "fmt",
        "formatter",
        "spring-javaformat",
        "googleformatter",
        "impsort",
    ),
    *("sortpom", "tidy", "prettier", "editorconfig", "rewrite", "xml-format", "git-code-format", "nondex"),
)
_REPORTS = ("jacoco", "cobertura", "pitest", "javadoc", "source", "cyclonedx", "spdx", "gpg")
# These need `.git`, the network, a container engine or another JDK.
_UNAVAILABLE = (
    *("git-commit-id", "buildnumber", "git-build-hook", "githook", "scm", "frontend", "docker", "dockerfile"),
    *("jib", "toolchains"),
)
LEFT_OUT = (
    rf"(maven-)?({'|'.join((*_CHECKS, *_REPORTS, *_UNAVAILABLE))})(-maven)?(-plugin)?:.*",
    r"maven-dependency-plugin:analyze.*",
    r"maven-artifact-plugin:check-buildplan@.*",
)
