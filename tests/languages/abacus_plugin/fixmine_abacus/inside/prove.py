"""Run the selected claims, and report each. An id is like `shop.proof::claim <tax is added>`."""

import json
import os
import re
import sys
from pathlib import Path

selection = json.loads(Path(sys.argv[1]).read_text())


def send(event, **fields):
    os.write(selection["events"], json.dumps({"event": event, **fields}).encode() + b"\n")


def code(path):
    return re.sub(r";.*", "", path.read_text())


def is_selected(file, test):
    is_asked = all(
        selection[key] is None or name in selection[key] for key, name in (("files", file), ("tests", test))
    )
    return is_asked and not {file, test} & set(selection["skip"])


values = {}
for path in sorted(Path().rglob("*.sum")):
    for name, terms in re.findall(r"(\w+) = (.*)", code(path)):
        signed = re.findall(r"(-?) *(\w+)", terms)
        values[name] = sum((-1 if sign else 1) * int(values.get(term, term)) for sign, term in signed)

claims = {
    test: values.get(name) == int(number)
    for path in sorted(Path().rglob("*.proof"))
    for title, name, number in re.findall(r'claim "(.*?)": (\w+) is (\d+)', code(path))
    if is_selected(str(path), test := f"{path}::claim <{title}>")
}
send("collected", tests=list(claims), planted=[])
if selection["trace"]:
    send("untraced")
for test, holds in claims.items():
    send("start", test=test)
    send("result", test=test, status="passed" if holds else "failed", seconds=0, message="")
send("done")
