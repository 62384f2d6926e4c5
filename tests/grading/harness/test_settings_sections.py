"""The runner's part of a file is put back, and the rest stays as it was submitted."""

import json

import pytest

from fixmine.grading._harness.patch.settings_sections import restore, value

PYTEST = "tool.pytest.ini_options"


@pytest.mark.parametrize(
    ("section", "submitted", "reference", "restored"),
    [
        (
            "jest",
            {"main": "b", "jest": {"x": 2}},
            {"main": "a", "jest": {"x": 1}},
            {"main": "b", "jest": {"x": 1}},
        ),
        ("mocha", {"main": "b", "mocha": {"grep": "^$"}}, {"main": "a"}, {"main": "b"}),
        ("mocha", {"main": "b"}, {"mocha": {"ui": "tdd"}}, {"main": "b", "mocha": {"ui": "tdd"}}),
        (
            "scripts.test",
            {"scripts": {"test": "true", "build": "tsc"}},
            {"scripts": {"test": "jest"}},
            {"scripts": {"test": "jest", "build": "tsc"}},
        ),
        ("scripts.test", {"scripts": 1}, {"scripts": {"test": "jest"}}, {"scripts": {"test": "jest"}}),
        ("jest", {"author": "Zoë", "jest": {}}, None, {"author": "Zoë"}),
    ],
)
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_section_of_json(section, submitted, reference, restored, mark):
    text = mark + json.dumps(submitted, indent=2, ensure_ascii=False)
    assert (
        json.loads(restore("package.json", text, json.dumps(reference) if reference else "", section))
        == restored
    )


@pytest.mark.parametrize(
    ("path", "section", "other", "form"),
    [
        (
            "pyproject.toml",
            PYTEST,
            "project",
            '[project]\nname = "{}"\n[tool.pytest.ini_options]\naddopts = "{}"\n',
        ),
        ("setup.cfg", "tool:pytest", "metadata", "[metadata]\nname = {}\n[tool:pytest]\naddopts = {}\n"),
        ("package.json", "jest", "name", '{{"name":  "{}", "jest": {{"testRegex": "{}"}}}}'),
    ],
)
def test_a_fix_to_another_section_is_preserved(path, section, other, form):
    reference, right, tampered = form.format("old", "a"), form.format("new", "a"), form.format("new", "b")
    assert restore(path, right, reference, section) == right
    restored = restore(path, tampered, reference, section)
    assert value(path, restored, section) == value(path, reference, section) is not None
    assert value(path, restored, other) == value(path, right, other) != value(path, reference, other)


@pytest.mark.parametrize(
    ("path", "section", "submitted", "reference"),
    [
        ("package.json", "jest", '{"jest": ', '{"jest": {"x": 1}}'),
        pytest.param("package.json", "jest", "[" * 100_000, '{"jest": {"x": 1}}', id="deep"),
        ("pyproject.toml", PYTEST, "[tool]\npytest = {ini_options = {x = 2}}\n", f"[{PYTEST}]\nx = 1\n"),
    ],
)
def test_what_cannot_be_joined_gives_way_to_the_reference(path, section, submitted, reference):
    assert restore(path, submitted, reference, section) == reference
