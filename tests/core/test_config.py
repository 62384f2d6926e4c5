import pytest

from fixmine.cache import digest
from fixmine.config import load_settings
from fixmine.errors import InputError

SAMPLE = """\
store = "tasks"
cache = "kept"

[[repository]]
url = "../café"
checks = ["ruff check ."]

[gates]
weak-grader = "flag"
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "conf").mkdir()

    def load(text, **arguments):
        path = tmp_path / "conf" / "fixmine.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(path, **arguments)

    return load


def test_paths_are_relative_to_the_file(load, tmp_path):
    settings = load(SAMPLE)
    places = [settings.store, settings.cache, settings.review, settings.repositories[0].url]
    assert places == [
        str(tmp_path / p) for p in ("conf/tasks", "conf/kept", "conf/fixmine-review.toml", "café")
    ]


def test_the_command_line_wins_and_is_relative_to_the_current_folder(load, tmp_path):
    settings = load(SAMPLE, store="mine", repos=["café", "./café/", "other"])
    assert settings.store == str(tmp_path / "mine")
    assert [(each.name, each.checks) for each in settings.repositories] == [
        ("café", ("ruff check .",)),
        ("other", ()),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("\n", "\r"),
        SAMPLE.replace('"flag"', '" Flag "').replace('"tasks"', '"tasks "'),
    ],
)
def test_however_it_was_saved(load, saved):
    assert load(saved) == load(SAMPLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[limits]\nmemory = 1", "unknown key `memory` in [limits]; did you mean `memory_mb`?"),
        ("[gates]\nweak_grader = 'off'", "did you mean `weak-grader`?"),
        ("holdout = 0.5", "it belongs in [split]"),
        ("[[repositories]]\nurl = 'a'", "did you mean `repository`?"),
        ("[repository]\nurl = 'a'", "write each as a [[repository]] table"),
        ("[[repository]]\nname = 'a'", "`url` in [[repository]] number 1 is missing"),
        ("[[repository]]\nurl = 'a'\nchecks = 'ruff'", "write it as a list"),
        ("[[repository]]\nurl = 'a'\npython = 3.10", "in quotes"),
        ('[[repository]]\nurl = "a\\u0000"', "NUL"),
        ("[[repository]]\nurl = 'a'\npackage_manager = '11.19.1'", 'such as "npm@11.19.1"'),
        ("[[repository]]\nurl = 'a'\npackage_manager = 'npm@6'", "npm 7 is the oldest"),
        ("[split]\nholdout = 30", "`holdout` in [split] is 30"),
        ("[mining]\nsince = '01/02/2025'", "YYYY-MM-DD"),
        ("store =\u00a0'a'", "retype the no-break space"),
        ("store = \u201ca\u201d", "retype the left double quotation mark"),
        ("store = ''", "no address"),
        (SAMPLE.encode("cp1252"), "line 5: the text is not UTF-8"),
    ],
)
def test_errors_are_named(load, text, message):
    with pytest.raises(InputError) as refused:
        load(text)
    assert message in str(refused.value)


def test_a_key_that_is_not_set_changes_no_published_recipe(load):
    plain, named = (
        load(f"[[repository]]\nurl = 'a'\nnode = '22'\n{more}").repositories[0].overrides
        for more in ("", "package_manager = 'PNPM@9.1.0+sha512.ab'")
    )
    assert (
        digest(plain) == "98f2592cfab3099714cb601fed34fc6b9aead577c92119029b1f20933b89cd6d" != digest(named)
    )
    assert named.package_manager == "pnpm@9.1.0"


def test_a_name_is_the_same_however_its_accents_are_stored(load):
    assert load("[[repository]]\nurl = 'cafe\u0301'").repositories[0].name == "caf\u00e9"


FORGE = "[[forge]]\nkind = 'github'\nurl = 'https://git.test'\n"


@pytest.mark.parametrize(
    ("keys", "hosted"),
    [
        ("url = 'https://GIT.test/acme/app.git'", ("acme/app", "ACME")),
        ("url = 'git@git.test:other/app.git'", ("other/app", None)),
        ("url = 'ssh://git@git.test:2222/acme/sub/app'", ("acme/sub/app", "ACME")),
        ("url = '../app'\nproject = 'acme/app'", ("acme/app", "ACME")),
        ("url = 'https://git.test/acme/app'\nforge = 'none'", None),
        ("url = 'https://git.test:8443/acme/app'", None),
        ("url = 'https://git.test.example/acme/app'", None),
    ],
)
def test_a_repository_finds_its_forge(load, keys, hosted):
    text = f"{FORGE}{FORGE}organization = 'acme'\ntoken_env = '$ACME'\n[[repository]]\n{keys}"
    found = load(text).repositories[0].hosted
    assert (found and (found.project, found.forge.token_env)) == hosted


def test_a_typed_url_finds_its_forge_and_a_key_is_relative_to_the_file(load, tmp_path):
    text = f"{FORGE}[forge.defaults]\nssh_key = 'deploy'"
    [repository] = load(text, repos=["git@git.test:acme/app.git"]).repositories
    assert (repository.hosted.project, repository.ssh_key) == ("acme/app", str(tmp_path / "conf/deploy"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FORGE + "token_env = 'ghp_hunter2'", "never the secret"),
        (FORGE + "token = 'hunter2'", "did you mean `token_env`?"),
        (FORGE + "api_url = 'https://git.test/?private_token=hunter2'", "the address alone"),
        (FORGE + "app_id = 1", "give all three"),
        (FORGE + "python = '3.12'", "it belongs in [forge.defaults]"),
        (FORGE + "include = 'a*'", "write it as a list"),
        (FORGE + "[[repository]]\nurl = 'a'\nforge = 'github'", "add `project"),
        ("[[repository]]\nurl = 'a'\nproject = 'acme/a'", "a needs a [[forge]]"),
    ],
)
def test_errors_in_a_forge_are_named_and_no_secret_is_shown(load, text, message):
    with pytest.raises(InputError) as refused:
        load(text)
    assert message in str(refused.value) and "hunter2" not in str(refused.value)
