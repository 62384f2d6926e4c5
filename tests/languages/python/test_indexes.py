"""The user's index settings, and resolving as of a day on indexes that date all, some or none of their files."""

import os
import ssl
import sys
import tomllib
from datetime import date

import certifi
import pytest
from packaging.version import Version

from fixmine.cache import Cache
from fixmine.environments import toolchains
from fixmine.environments.installer import Installer, ca_bundle
from fixmine.environments.runtimes import open_runtime
from fixmine.errors import Dropped
from fixmine.languages._python.locking import index_logins, index_settings, release_dates
from fixmine.languages._python.locking import install as packages
from support.servers.python_index import BACKEND, serving, source, wheel

DAY = date(2024, 6, 1)
UV, PIP, EXTRA = (f"https://{name}.invalid/simple" for name in ("uv", "pip", "extra"))
DEFAULT = f'[[index]]\nurl = "{UV}"\ndefault = true\n'
PIP_CONF = f"[global]\nindex-url = {PIP}\n"
USER_UV, USER_PIP = ".config/uv/uv.toml", ".config/pip/pip.conf"


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A function that gives files and variables to a user who had no settings. `~` is their home."""
    for name in list(os.environ):
        if name.startswith(("UV_", "PIP_", "XDG_")) or name in ("VIRTUAL_ENV", "NETRC"):
            monkeypatch.delenv(name)

    def give(files, **variables):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        index_logins._from_keyring.cache_clear()
        for name, value in {"HOME": "~", **variables}.items():
            monkeypatch.setenv(name, value.replace("~", str(tmp_path)))

    return give


def urls():
    return [url for url, _ in index_settings.settings().sources]


@pytest.mark.parametrize(
    ("files", "variables", "asked"),
    [
        ({USER_PIP: PIP_CONF}, {}, [PIP]),
        ({USER_PIP: PIP_CONF, USER_UV: DEFAULT}, {}, [UV]),
        ({USER_UV: f'index-url = "{UV}"'}, {"PIP_INDEX_URL": PIP}, [UV]),
        ({USER_UV: f'index-url = "{EXTRA}"\n[pip]\nindex-url = "{UV}"'}, {"PIP_INDEX_URL": PIP}, [UV]),
        ({USER_PIP: PIP_CONF, "etc/uv/uv.toml": DEFAULT}, {"XDG_CONFIG_DIRS": "~/etc"}, [UV]),
        ({USER_PIP: PIP_CONF, USER_UV: DEFAULT}, {"UV_NO_CONFIG": "1"}, [PIP]),
        ({USER_PIP: PIP_CONF, USER_UV: f'[[index]]\nurl = "{UV}"'}, {}, [UV, PIP]),
        ({USER_PIP: PIP_CONF, USER_UV: DEFAULT}, {"PIP_EXTRA_INDEX_URL": EXTRA}, [UV, EXTRA]),
        ({USER_UV: DEFAULT}, {"UV_DEFAULT_INDEX": f"ours={EXTRA}"}, [EXTRA]),
        (
            {USER_PIP: PIP_CONF, "venv/pip.conf": f"[install]\nindex_url={UV}"},
            {"VIRTUAL_ENV": "~/venv"},
            [UV],
        ),
        ({USER_PIP: f"[global]\nextra-index-url={EXTRA}", "a": PIP_CONF}, {"PIP_CONFIG_FILE": "~/a"}, [PIP]),
        ({USER_PIP: PIP_CONF}, {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": "~/absent"}, []),
    ],
)
def test_the_indexes_that_are_asked(user, files, variables, asked):
    user(files, **variables)
    assert urls() == asked


def test_pips_folder_on_macos(user, monkeypatch):
    user({"Library/Application Support/pip/pip.conf": PIP_CONF})
    monkeypatch.setattr(sys, "platform", "darwin")
    assert urls() == [PIP]


@pytest.mark.parametrize(("settings", "strategy"), [("", "unsafe-best-match"), (DEFAULT, None)])
def test_pips_search_of_every_index_is_not_forced_on_uvs(user, settings, strategy):
    user({USER_UV: settings}, PIP_EXTRA_INDEX_URL=EXTRA)
    assert index_settings.settings().table.get("index-strategy") == strategy


def test_uvs_other_settings_are_passed_on_but_for_its_version(user):
    user({USER_UV: f'required-version = "0.9"\nno-build = true\n{DEFAULT}ignore-error-codes = [403]'})
    [passed] = map(tomllib.loads, index_settings.access().files.values())
    assert (passed["no-build"], passed["index"][0]["ignore-error-codes"]) == (True, [403])
    assert "required-version" not in passed


def test_a_broken_uv_toml_is_named(user):
    user({USER_UV: "[[index]"})
    with pytest.raises(Dropped, match=r"uv\.toml"):
        index_settings.access()


STORE = ".local/share/uv/credentials/credentials.toml"
STORED = '[[credential]]\nservice = "{}"\nusername = "me"\nscheme = "basic"\npassword = "{}"\n'
KEYRING = '#!/bin/sh\n[ "$2" = "{}" ] || exit 1\n[ "$3" = --mode ] && echo me\necho p/w\n'


@pytest.mark.parametrize(
    ("files", "variables", "login"),
    [
        ({STORE: STORED.format("https://uv.invalid/", "other") + STORED.format(UV, "p/w")}, {}, "me:p%2Fw@"),
        ({STORE: STORED.format("https://uv.inv", "p/w") + STORED.format(f"{UV}r", "p/w")}, {}, ""),
        ({STORE: STORED.format(UV, "p/w"), ".netrc": "machine uv.invalid login me password x"}, {}, ""),
        ({}, {"UV_INDEX_OUR_OWN_USERNAME": "me", "UV_INDEX_OUR_OWN_PASSWORD": "p/w"}, "me:p%2Fw@"),
        ({"keyring": KEYRING.format(UV)}, {"UV_KEYRING_PROVIDER": "subprocess"}, "me:p%2Fw@"),
        ({"keyring": KEYRING.format("uv.invalid")}, {"UV_INDEX_OUR_OWN_USERNAME": "you"}, "you:p%2Fw@"),
        ({"keyring": KEYRING.format(UV)}, {}, ""),
    ],
    ids=["stored", "stored for others", "netrc first", "variables", "keyring", "by host", "keyring is off"],
)
def test_passwords_are_found_on_the_host(user, tmp_path, files, variables, login):
    user({"keyring": "#!/bin/sh\nexit 1", **files}, PATH="~", UV_DEFAULT_INDEX=f"our-own={UV}", **variables)
    (tmp_path / "keyring").chmod(0o755)
    assert urls() == [UV.replace("://", f"://{login}")]


@pytest.mark.parametrize("variable", ["NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "PIP_CERT", None])
@pytest.mark.parametrize("roots", ["SSL_CERT_FILE", None])
def test_one_tools_certificates_add_to_the_roots(tmp_path, monkeypatch, variable, roots):
    for name in [name for name in os.environ if "CERT" in name or "_CA" in name]:
        monkeypatch.delenv(name)
    if roots:
        monkeypatch.setenv(roots, certifi.where())
    # Text outside a certificate is a comment.
    (tmp_path / "ours.pem").write_text("# our authority")
    if variable:
        monkeypatch.setenv(variable, str(tmp_path / "ours.pem"))
    with ca_bundle("" if variable else str(tmp_path / "ours.pem")) as bundle:
        assert "\n# our authority" in bundle.read_text()
        assert len(ssl.create_default_context(cafile=bundle).get_ca_certs()) > 50


@pytest.mark.parametrize(
    ("made", "best"),
    [
        ({"1.0": 2020, "1.1": 2023, "1.1.1": 2024, "1.1.2": 2025, "2.0": 2026}, "1.1.1"),
        ({"1.0": 2020, "1.0.1": 2025, "1.0.2": 2026, "2.0": 2023, "3.0": 2025}, "2.0"),
        ({"1.0": 2025, "1.1": 2025, "2.0": 2026}, "1.1"),
        ({"1.0": 1980, "2.0": 1980}, "2.0"),
    ],
    ids=["in a series", "backports", "all are later", "fixed times"],
)
def test_the_release_of_a_day(made, best):
    days = {Version(version): date(year, 1, 1) for version, year in made.items()}
    assert release_dates.newest_on(DAY, days, days.get) == Version(best)


@pytest.mark.parametrize("form", ["html", "json", "folder"])
def test_releases_are_dated_by_their_archives(user, tmp_path, form):
    files = [
        wheel("a-b", "1.0", "2023-01-01"),
        source("a-b", "1.1", "2024-01-01", "x"),
        wheel("a-b", "1.2rc1", "2024-02-01"),
        source("a-b", "1.2", "2024-07-01", "x"),
        wheel("a-b", "2.0", "2025-01-01", files={"large": "x" * (3 << 20)}),
    ]
    for file in files:
        (tmp_path / file.name).write_bytes(file.data)
    with serving(files, form, "me:pw") as url:
        user(
            {}, **{"UV_FIND_LINKS": "~"} if form == "folder" else {"UV_INDEX": url.replace("//", "//me:pw@")}
        )
        assert release_dates.estimate(
            "a-b", Version("2.0"), DAY, index_settings.settings(), Cache()
        ) == Version("1.1")


@pytest.fixture
def resolve(module_home):
    toolchain = toolchains.solve(["python 3.12.*", "tzdata"], Cache())
    installer = Installer(open_runtime("sandbox", Cache()), Cache())

    def resolve(*requirements):
        found = packages.resolution(packages.Request(requirements), DAY, toolchain, installer)
        packages.install(found.packages, toolchain, installer)
        return found

    return resolve


@pytest.mark.slow
def test_dated_and_undated_indexes_together(user, resolve):
    dated = [
        wheel("shop-app", "0.9", uploaded="2023-01-01"),
        wheel("shop-app", "1.0", uploaded="2024-01-01", requires=["shop-old"]),
        wheel("shop-app", "2.0", uploaded="2025-01-01"),
        *(wheel("shop-base", f"{n}.0", uploaded=f"202{n}-01-01") for n in (4, 5, 6)),
        source("shop-source", "1.0", "2024-01-01", "shop_backend", uploaded="2024-01-01"),
    ]
    undated = [
        wheel("shop-old", "1.0", "2024-01-01"),
        wheel("shop-old", "2.0", "2025-01-01"),
        wheel("shop-new", "1.0", requires=["shop-base>=5"]),
        wheel("shop-backend", "1.0", files={"shop_backend.py": BACKEND}),
    ]
    with serving(dated, "json") as public, serving(undated, "json", "me:pw") as private:
        # The password is one that `uv auth login` keeps, and pip names an index that has none of these.
        settings = f'index-url = "{public}"\n[[index]]\nurl = "{private}"\n'
        user({USER_UV: settings, STORE: STORED.format(private, "pw")}, PIP_INDEX_URL=f"{public}/other")
        # One cutoff on everything would settle for shop-app 0.9.
        assert resolve("shop-app").packages.pins == ("shop-app==1.0", "shop-old==1.0")
        found = resolve("shop-new", "shop-source")
        with pytest.raises(Dropped, match="shop-old>2") as refused:
            resolve("shop-old>2")
    assert found.packages.pins == ("shop-base==5.0", "shop-new==1.0", "shop-source==1.0")
    assert (found.inexact.estimated, found.inexact.later) == ({"shop-new"}, {"shop-base"})
    assert refused.value.reason == "environment"


@pytest.mark.slow
def test_a_dated_index_is_held_to_the_day(user, resolve):
    files = [wheel("shop-base", f"{n}.0", uploaded=f"202{n}-01-01") for n in (4, 5)]
    with serving(files) as url:
        user({}, UV_DEFAULT_INDEX=url)
        found = resolve("shop-base")
        assert (found.packages.pins, found.inexact.notes()) == (("shop-base==4.0",), ())
        assert resolve("shop-base==5.0").packages.pins == ("shop-base==5.0",)
        with pytest.raises(Dropped, match="shop-base>4"):
            resolve("shop-base>4")
