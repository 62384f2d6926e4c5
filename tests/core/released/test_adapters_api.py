"""Released names of the command line still do their jobs."""

from fixmine.cli.health import Doctor
from fixmine.cli.options import Invocation
from fixmine.cli.output import note_runtime


def test_doctor_takes_an_invocation(tmp_path):
    (tmp_path / "my.toml").write_text("")
    findings = Doctor(Invocation(str(tmp_path / "mine"), tmp_path / "my.toml", False)).findings()
    assert next(each for each in findings if each.check == "config").detail == str(tmp_path / "my.toml")
    assert "mine can be written" in next(findings).detail


def test_note_runtime_prints_only_when_auto_chose_the_sandbox(capsys):
    for asked, opened in (("auto", "docker"), ("sandbox", "sandbox"), ("auto", "sandbox")):
        note_runtime(asked, opened)
    assert capsys.readouterr().err.count("note: tests run in the sandbox") == 1


def test_progress_says_whether_it_has_begun():
    from fixmine.cli.output import ProgressLine

    progress = ProgressLine()
    assert not progress.begun
    progress("grading", 1, 1)
    assert progress.begun
