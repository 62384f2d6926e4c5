"""Maven, as one of Java's build tools."""

from fixmine.environments.installer import Installer
from fixmine.environments.lock import Lock
from fixmine.environments.runtimes._base import REPO, Mount
from fixmine.languages._contract.ecosystem import Locked, Subject, anywhere
from fixmine.languages._java import jdk, programs
from fixmine.languages._java.inside.maven import launch, record
from fixmine.languages._java.inside.settings import Settings
from fixmine.languages._java.maven import install, locker, poms
from fixmine.languages._tree_paths import joined


class Maven:
    name = "maven"
    # Both sides get the real fix's, so a test's new library is there before the fix, and no patch can switch tests off.
    runner_files = anywhere(("pom.xml", ".mvn/*"))

    def project_of(self, subject: Subject, path: str) -> str | None:
        build = poms.build_of(subject, path)
        return build.folder if build else None

    def levels(self, subject: Subject, folder: str) -> jdk.Levels:
        return poms.java_levels(_pom(subject, folder))

    def describe(self, subject: Subject, folder: str) -> str:
        modules = len(_pom(subject, folder).with_modules()) - 1
        return f"Maven and {modules} module{'s' * (modules > 1)}" if modules else "Maven"

    def lock(self, subject: Subject, folder: str, choice: jdk.Choice, installer: Installer) -> Locked:
        return locker.lock(subject, _pom(subject, folder), choice, installer)

    def install(self, lock: Lock, installer: Installer) -> tuple[Mount, ...]:
        return install.mounts(lock, installer)

    def settings(self, lock: Lock) -> Settings:
        own = {name: lock.details[name] for name in ("left_out", "unbuilt")}
        return install.settings_for(lock.toolchain, lock.directory, arguments=list(lock.test_args), **own)

    def variables(self, lock: Lock) -> dict[str, str]:
        settings = self.settings(lock)
        arguments = [*record.offline(settings.repository), *launch.SWITCHED_OFF]
        arguments.append(f"-Dmaven.ext.class.path={settings.extension}")
        # Maven's script splits these at every space.
        arguments += [each for each in lock.test_args if len(each.split()) == 1]
        return {
            "MAVEN_ARGS": " ".join(arguments),
            "MAVEN_USER_HOME": f"{programs.REPOSITORY}/{install.WRAPPER_HOME}",
            "FIXMINE_LEFT_OUT": "|".join(settings.left_out),
            "FIXMINE_LEFT_OUT_FILE": f"{settings.state_folder(REPO)}/{record.LEFT_OUT_FILE}",
        }


def _pom(subject: Subject, folder: str) -> poms.Pom:
    return poms.Pom(subject, joined(folder, "pom.xml"))
