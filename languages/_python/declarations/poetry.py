"""Convert Poetry's requirements to pip's syntax."""

import re
from collections.abc import Iterator
from typing import Any

from fixmine.languages._python.declarations.packaging_files import strings


def specifier(constraint: str) -> str:
    """`^1.2` gives `>=1.2,<2`. Of alternatives, the last and so newest is taken."""
    clauses = re.findall(r"([<>=!~^]*)\s*(\d[\w.*+!-]*)", constraint.rpartition("|")[2])
    return ",".join(_clause(operator, version) for operator, version in clauses)


def _clause(operator: str, version: str) -> str:
    if operator not in ("^", "~"):
        return ("==" if operator in ("", "=") else operator) + version
    version = version.removesuffix(".*")
    numbers = [int(part) for part in re.split(r"[^\d.]", version)[0].split(".") if part]
    last = len(numbers) - 1
    place = min(1, last) if operator == "~" else next((i for i, number in enumerate(numbers) if number), last)
    return f">={version},<" + ".".join(map(str, [*numbers[:place], numbers[place] + 1]))


def requirements(table: Any) -> Iterator[str]:
    """The lines for a table of dependencies, of Poetry or of a Pipfile. Optional ones are left out."""
    for name, wanted in table.items() if isinstance(table, dict) else ():
        for option in wanted if isinstance(wanted, list) else [wanted]:
            spec = option if isinstance(option, dict) else {"version": str(option)}
            if name != "python" and not spec.get("optional"):
                yield _line(name, spec)


def _line(name: str, spec: dict[str, Any]) -> str:
    extras = f"[{','.join(strings(spec['extras']))}]" if spec.get("extras") else ""
    if "path" in spec:
        return f"./{spec['path']}{extras}"
    wanted = specifier(str(spec.get("version", "")))
    if "git" in spec:
        revision = spec.get("rev") or spec.get("tag") or spec.get("branch") or spec.get("ref")
        wanted = f" @ git+{spec['git']}" + (f"@{revision} " if revision else " ")
    elif "url" in spec:
        wanted = f" @ {spec['url']} "
    markers = [f"({spec['markers']})"] if "markers" in spec else []
    if "platform" in spec:
        markers.append(f"sys_platform == '{spec['platform']}'")
    for operator, version in re.findall(r"([<>=!~]+)([^,]+)", specifier(str(spec.get("python", "")))):
        markers.append(f"python_{'full_' if version.count('.') > 1 else ''}version {operator} '{version}'")
    return f"{name}{extras}{wanted}" + ("; " + " and ".join(markers) if markers else "")
