"""A Gradle build of two projects, with the real JDK and Gradle."""

import pytest

from fixmine._agents.presets.table import Launch
from fixmine._agents.sealed import SealedTask, Session
from fixmine.cache import from_json
from fixmine.environments.lock import Lock
from support.samples import gradle_project
from support.samples.java_project import CART_TEST, FIX, MESSAGE, RATES_TEST, TILL_TEST
from support.single_fix import build_fix, published

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("module_home")]


def test_a_fix_becomes_a_task_whose_tests_an_agent_can_run_offline(tmp_path, monkeypatch):
    (home := tmp_path / "gradle").mkdir()
    (home / "gradle.properties").write_text("companyPassword=made-up-password\n")
    monkeypatch.setenv("GRADLE_USER_HOME", str(home))
    shop = build_fix(tmp_path, gradle_project.BASE, FIX, MESSAGE, last="derive")
    task = published(shop)

    assert (
        tuple(f"{CART_TEST}::CartTest::{name}" for name in ("addsSeveral", "refusesANegativePrice"))
        == task.FAIL_TO_PASS
    )
    assert set(task.PASS_TO_PASS) == {
        f"{CART_TEST}::CartTest::WhenEmpty::isFree",
        *(f"{CART_TEST}::CartTest::adds[{number}]" for number in (1, 2, 3)),
        *(f"{RATES_TEST}::RatesTest::acceptsPrices[{number}]" for number in (1, 2)),
        f"{RATES_TEST}::RatesTest::hasItsCurrency",
        f"{RATES_TEST}::RatesTest::hasTheSettingsOfGradle",
        *(f"{TILL_TEST}::TillTest::addsShipping[{number}]" for number in (1, 2)),
    }
    hashes = dict(from_json(Lock, shop.lock).packages.hashes)
    assert len(hashes["org.junit.platform:junit-platform-launcher:jar:1.10.2"]) == 64
    assert not [word for word in (b"example.shop", b"made-up", b"://") if word in shop.lock]

    command = (
        "grep -rlE 'addsSeveral|made-up-password' /task /opt/fixmine/dependencies; pgrep java; echo clean;"
    )
    command += "gradle -q :till:test && ls till/build/test-results/test"
    printed = []
    with shop.workspace() as workspace:
        sealed = SealedTask(task, workspace, shop.stage_runner.installer)
        outcome = sealed.run(Launch(command), 600, Session(printed.append))
    said = b"".join(printed).decode()
    assert outcome.ending.status == 0, said
    assert said.startswith("clean") and "TEST-till.TillTest.xml" in said
    assert outcome.patch == ""
