"""Abacus's environment. It has no packages, and its interpreter runs on the grader's own Python."""

from pathlib import Path

from fixmine.plugins import DRIVER, TOOLS, Detected, Driver, Lock, Locked, Packages, this_platform


class Abacus:
    def claims(self, subject):
        return any(path.endswith(".proof") for path in subject.tests)

    def language(self, subject):
        return "abacus"

    def detect(self, subject):
        return Detected(facts=["Abacus"] if self.claims(subject) else [])

    def lock(self, subject, installer):
        return Locked(Lock("abacus", this_platform(), toolchain=(), packages=Packages()))

    def install(self, lock, installer):
        return ()

    def driver(self, lock, version):
        return Driver(
            folder=Path(__file__).with_name("inside"),
            setup=(),
            test=(f"{TOOLS}/bin/python", "-ISB", f"{DRIVER}/prove.py"),
            variables={},
            setup_variables={},
            build_inputs=(),
            runner_files=(),
            runner_sections={},
        )
