import json

import pytest

from fixmine.errors import Dropped
from fixmine.languages._javascript.declarations import (
    node_version,
    package_managers,
    version_ranges,
    workspaces,
)
from fixmine.languages._javascript.ecosystem import Node, describe
from fixmine.languages._javascript.locking import (
    addons,
    install_inputs,
    own_packages,
    registry_settings,
    removed_dependencies,
)
from fixmine.languages._javascript.locking import lock_files as lockfiles
from fixmine.languages._registry import ecosystems
from support.samples.node_project import subject

CI = ".github/workflows/ci.yml"


def found(files, **options):
    return workspaces.find(subject({"package.json": {}, **files}, **options))


def lock_files(files, **options):
    space = found(files, **options)
    return install_inputs.files(space, package_managers.detect(space))


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        (">= 18", "24.1.0", "17.9.9"),
        ("^18.17 || >=20.5", "18.20.0", "20.4.0"),
        ("~3.24.0", "3.24.9", "3.25.0"),
        ("^0.2.1", "0.2.9", "0.3.0"),
        ("20.x", "20.9.0", "21.0.0"),
        ("16 - 18", "18.20.0", "19.0.0"),
        (">14 <=16.2", "16.2.9", "14.21.0"),
    ],
)
def test_ranges(text, inside, outside):
    assert version_ranges.allows(text, inside)
    assert not version_ranges.allows(text, outside)


@pytest.mark.parametrize(
    ("files", "day", "expected"),
    [
        ({}, "2025-06-02", "22"),
        ({}, "2021-01-05", "14"),
        ({".nvmrc": "# ours\nv20.11.1\n"}, "2025-06-02", "20.11.1"),
        ({".nvmrc": "lts/hydrogen"}, "2025-06-02", "18"),
        ({".node-version": "lts/*"}, "2024-06-02", "20"),
        ({".tool-versions": "python 3.12\nnodejs 18.19.0\n"}, "2025-06-02", "18.19.0"),
        ({"package.json": {"volta": {"node": "16.20.2"}}}, "2025-06-02", "16.20.2"),
        ({"package.json": {"engines": {"node": "^18 || ^20"}}}, "2025-06-02", "20"),
        ({"package.json": {"engines": {"node": ">=24"}}}, "2025-06-02", "24"),
        ({CI: "node-version: [18, 20.x, 23, 24, 26]"}, "2026-01-02", "24"),
        ({CI: "node:\n  - 16\n  - '18'\nos: [ubuntu-22.04]"}, "2025-06-02", "18"),
        ({CI: "node-version: 20", ".github/workflows/release.yml": "node-version: 22"}, "2025-06-02", "20"),
        ({"Dockerfile": "FROM node:18-alpine"}, "2025-06-02", "18"),
        ({".nvmrc": "20", "pnpm-lock.yaml": "lockfileVersion: 5.4"}, "2025-06-02", "18"),
        ({".nvmrc": "20", "package.json": {"packageManager": "pnpm@11.0.0"}}, "2026-06-02", "22"),
    ],
)
def test_node_version(files, day, expected):
    space = found(files, day=day)
    assert node_version.choose(space, package_managers.detect(space)).version == expected


def test_the_config_names_node_and_its_line_is_the_fallback():
    space = found({".nvmrc": "18"}, node="22.5.1", day="2024-08-01")
    choice = node_version.choose(space, package_managers.detect(space))
    assert choice.specs[:2] == ("nodejs >=22.5.1,<22.5.2", "nodejs >=22.5.1,<22.12.0")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "npm"),
        ({"package.json": {"packageManager": "pnpm@9.1.0+sha512.ab"}, "yarn.lock": "#"}, "pnpm 9.1.0"),
        ({"package.json": {"packageManager": "npm@10.2.0"}}, "npm 10.2.0"),
        ({"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "pnpm 8.15.9"),
        ({"pnpm-lock.yaml": "lockfileVersion: '9.0'"}, "pnpm 10.28.0"),
        (
            {"pnpm-lock.yaml": "lockfileVersion: '9.0'", "package.json": {"engines": {"pnpm": "9"}}},
            "pnpm 9.15.9",
        ),
        ({"yarn.lock": "# yarn lockfile v1"}, "yarn 1.22.22"),
        ({"yarn.lock": "__metadata:\n  version: 6"}, "yarn 3.8.7"),
        ({"yarn.lock": "#", ".yarnrc.yml": "yarnPath: .yarn/releases/yarn-4.1.1.cjs"}, "yarn 4.1.1"),
        (
            {"package.json": {"dependencies": {"ms": "2"}}, "yarn.lock": "#", "package-lock.json": '"ms"'},
            "npm",
        ),
    ],
)
def test_manager(files, expected):
    assert str(package_managers.detect(found(files))) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("npm@11.7.0", "npm 11.7.0"),
        ("pnpm@10", "pnpm 10.28.0"),
        ("pnpm", "pnpm 9.1.0"),
        ("yarn", "yarn 3.8.7"),
    ],
)
def test_the_config_names_the_manager(given, expected):
    files = {"package.json": {"packageManager": "pnpm@9.1.0"}, "yarn.lock": "__metadata:\n  version: 6"}
    assert str(package_managers.detect(found(files, package_manager=given))) == expected


def test_an_unknown_major_version_is_not_taken_for_another():
    with pytest.raises(Dropped, match="no release of pnpm 40 is known"):
        package_managers.detect(found({}, package_manager="pnpm@40"))


@pytest.mark.parametrize(
    ("manager", "node", "expected"),
    [
        ("npm 11.6.2", "24.1.0", "11.19.1"),
        ("npm 8.5.0", "18.20.0", "10.9.4"),
        ("npm 12.0.0", "26.0.0", "12.0.0"),
        ("pnpm 9.1.0", "22.20.0", "9.15.9"),
    ],
)
def test_the_release_that_is_tried_next(manager, node, expected):
    assert package_managers.successor(package_managers.Manager(*manager.split()), node).version == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"dependencies": {"ms": "^2.0.0"}}, {}, {"devDependencies": {"ms": "2.1.0"}}),
        ({"dependencies": {"ms": "catalog:"}}, {}, {"devDependencies": {"ms": "3.0.0"}}),
        ({"dependencies": {"ms": "npm:other@2"}}, {}, {"devDependencies": {"ms": "npm:other@2"}}),
        ({"dependencies": {"core": "workspace:^1.2.0"}}, {}, {"devDependencies": {"core": "workspace:*"}}),
        ({"optionalDependencies": {"fs": "1"}}, {}, {"optionalDependencies": {"fs": "1"}}),
        ({"peerDependencies": {"ms": "3"}}, {}, {"devDependencies": {"ms": "3.0.0"}}),
        ({"peerDependencies": {"ms": "3"}}, {"peerDependencies": {"ms": "3"}}, {}),
        ({"dependencies": {"ms": "2"}}, {"devDependencies": {"ms": "3"}}, {}),
        ({"dependencies": {"shared": "1"}}, {}, {}),
    ],
)
def test_what_a_member_loses_is_asked_for_again(before, after, expected):
    root = {"package.json": {"workspaces": ["app"], "dependencies": {"shared": "2"}}}
    base = {**root, "app/package.json": before, "pnpm-lock.yaml": "packages:\n  ms@2.1.0:\n  ms@3.0.0:\n"}
    wanted = removed_dependencies.find(found({**root, "app/package.json": after}, base=base))
    assert (
        json.loads(removed_dependencies.restored({"app/package.json": "{}"}, wanted)["app/package.json"])
        == expected
    )


def test_the_root_takes_what_a_deleted_member_needed():
    base = {"package.json": {"workspaces": ["old"]}, "old/package.json": {"dependencies": {"ms": "2"}}}
    assert removed_dependencies.find(found({}, base=base)) == [
        removed_dependencies.Removed("", "devDependencies", "ms", "2")
    ]


@pytest.mark.parametrize(
    ("tests", "sources", "expected"),
    [
        (["src/a.test.ts"], ["src/a.ts"], "node"),
        (["test/res.send.js"], ["lib/response.js"], "node"),
        (["test/fixtures/page.html"], ["lib/view.js"], "node"),
        (["test/fixtures/page.html"], ["app/view.py"], "python"),
        (["tests/test_a.py"], ["web/a.ts"], "python"),
        (["tests/test_a.py", "tests/static/a.js"], ["app/a.py"], "python"),
        (["tests/test_a.py", "web/a.test.ts"], ["app/a.py"], "python"),
        (["tests/test_a.py", "web/a.test.ts"], ["web/a.ts"], "node"),
    ],
)
def test_a_mixed_repository_goes_by_the_change(tests, sources, expected):
    change = subject(
        {"package.json": {}, "test/b.js": "", "tests/test_b.py": ""}, sources=sources, tests=tests
    )
    assert next(name for name, each in ecosystems().items() if each.claims(change)) == expected


@pytest.mark.parametrize(
    ("sources", "expected"), [(["a.tsx"], "typescript"), (["a.js", "types/a.d.ts"], "javascript")]
)
def test_language(sources, expected):
    assert Node().language(subject({}, sources=sources)) == expected


MONOREPO = {
    "web/package.json": {"workspaces": ["./packages/*", "{apps,tools}/**", "!packages/old"]},
    **{f"web/{each}/package.json": {"name": each} for each in ("packages/a", "packages/old", "apps/x/y")},
    "web/packages/a/test/fixtures/app/package.json": {"devDependencies": {"ms": "2"}},
}


@pytest.mark.parametrize(
    ("tests", "tested"),
    [
        (["web/packages/a/test/fixtures/app/index.js"], ["web/packages/a"]),
        (["web/packages/a/a.test.js", "web/test/b.js"], ["web", "web/packages/a"]),
        (["tests/data.json"], ["web/apps/x/y"]),
    ],
)
def test_a_workspace_in_a_subfolder(tests, tested):
    space = workspaces.find(subject(MONOREPO, tests=tests, sources=["web/apps/x/y/index.js"]))
    assert (space.root, space.members, space.tested()) == ("web", ("apps/x/y", "packages/a"), tested)


def test_describe():
    change = subject({**MONOREPO, "web/yarn.lock": "#", ".nvmrc": "20", "docs/package.json": {}})
    assert describe(change.tree, change.date) == {
        "node": "20",
        "node_source": ".nvmrc",
        "manager": "yarn 1.22.22",
        "directory": "web",
        "workspaces": "web/apps/x/y, web/packages/a",
    }
    assert describe(subject({}).tree, change.date) == {}


def test_a_broken_manifest_is_named():
    with pytest.raises(Dropped, match=r"package\.json is not a JSON object"):
        found({"package.json": "{,"})


def test_a_release_changes_no_install():
    def release(version):
        manifest = {
            "name": "a",
            "version": version,
            "scripts": {"prepare": version},
            "dependencies": {"ms": "2"},
        }
        lock = {"version": version, "packages": {"": {"name": "a", "version": version}}}
        return lock_files({"package.json": manifest, "package-lock.json": lock})

    assert release("1.0.0") == release("1.1.0")


def test_only_safe_settings_reach_a_lock():
    files = lock_files(
        {
            "package.json": {
                "packageManager": "pnpm@10.1.0",
                "publishConfig": {"registry": "https://in.example"},
            },
            ".npmrc": "registry=https://in.example\n//in.example/:_authToken=hush\nshamefully-hoist=true\n",
            "pnpm-workspace.yaml": "registries:\n  default: https://in.example\n"
            "patchedDependencies:\n  ms: patches/ms.patch\n",
            "patches/ms.patch": "used\r\n",
            "patches/other.patch": "unused",
        }
    )
    assert "in.example" not in json.dumps(files)
    assert files[".npmrc"] == "shamefully-hoist=true\n"
    assert {path: text for path, text in files.items() if "patches" in path} == {
        "patches/ms.patch": "used\r\n"
    }


@pytest.mark.parametrize(
    "form",
    [
        '"resolved": "{}/ms/-/ms-2.1.3.tgz",',
        '  resolved "{}/@a/b/-/@a/b-1.0.0.tgz#0f4d"',
        "resolution: {{integrity: sha512-x, tarball: {}/@a/b/-/b-1.0.0.tgz}}",
    ],
)
def test_a_lock_file_moves_to_another_registry(form):
    bare = lockfiles.without_addresses(form.format("https://me:hush@old.example/api/npm"))
    assert "example" not in bare
    assert lockfiles.with_addresses(bare, lambda scope: "https://new.example/n") == form.format(
        "https://new.example/n"
    )


def test_an_archive_that_a_manifest_names_keeps_its_address():
    text = '"a@https://files.example/a.tgz":\n  resolved "https://files.example/a.tgz#0f"\n'
    assert lockfiles.without_addresses(text) == text


@pytest.mark.parametrize(
    ("manifest", "release", "stays"),
    [
        ({}, "2.0.0", False),
        ({}, "1.9.0", True),
        ({"main": "dist/index.js"}, "2.0.0", True),
        ({"main": "dist/index.js"}, "2.1.1", False),
        ({"devDependencies": {"old": "npm:shop@~2.0.0"}}, "2.0.0", True),
        ({"devDependencies": {"new": "npm:shop@3"}}, "3.0.0", False),
    ],
)
def test_which_releases_of_the_project_stay(manifest, release, stays):
    space = found({"package.json": {"name": "shop", "version": "2.1.0", **manifest}})
    assert own_packages.kept(space, f"packages:\n  shop@{release}:\n") == [f"shop@{release}"] * stays


@pytest.mark.parametrize(
    ("name", "scripts", "gyp", "expected"),
    [
        ("bcrypt", {"install": "node-gyp-build"}, True, [["run", "install"]]),
        ("addon", {}, True, [["run", "env", "--", "node-gyp", "rebuild"]]),
        ("esbuild", {"postinstall": "node install.js"}, False, [["run", "postinstall"]]),
        ("puppeteer", {"postinstall": "node install.mjs"}, False, []),
        ("husky", {"install": "node husky install"}, False, []),
        ("chatty", {"postinstall": "echo thanks", "prepare": "npm run build"}, False, []),
    ],
)
def test_install_scripts(name, scripts, gyp, expected):
    assert addons.scripts({"name": name, "scripts": scripts}, gyp) == expected


@pytest.mark.parametrize("kind", ["npm", "yarn", "berry"])
def test_a_token_travels_by_a_variable(kind, tmp_path, monkeypatch):
    (tmp_path / "npmrc").write_text(
        "registry=https://a.example\n//b.example/:_authToken=${MINE}\nprefix=/x\n"
    )
    monkeypatch.setattr(
        "os.environ", {"HOME": str(tmp_path), "MINE": "hush", "npm_config_userconfig": "~/npmrc"}
    )
    monkeypatch.setenv("NPM_CONFIG_@team:registry", "https://b.example/npm/")
    registries = registry_settings.of_user()
    access = registry_settings.access(registries, kind, tmp_path)
    written = "".join(mount.source.read_text() for mount in access.mounts)
    assert (registries.address("@team"), registries.address("@x")) == (
        "https://b.example/npm/",
        "https://a.example",
    )
    assert "hush" in access.variables.values()
    assert "hush" not in written
    assert "prefix" not in written
