import json

import pytest

from fixmine.errors import InputError
from fixmine.validation import predictions
from fixmine.validation.predictions import Prediction, read_predictions

KNOWN = {"shop-0123456789ab", "shop-ba9876543210"}
A = {"instance_id": "shop-0123456789ab", "model_name_or_path": "m", "model_patch": "diff\u2028\r\n"}
B = {"instance_id": "shop-ba9876543210", "model_name_or_path": "m", "model_patch": None}
LINES = f"{json.dumps(A, ensure_ascii=False)}\n{json.dumps(B)}\n"


def read(tmp_path, content):
    path = tmp_path / "agent.jsonl"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_predictions(path, KNOWN)


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        "\ufeff\n" + LINES.replace("\n", "\r\n\r\n"),
        LINES.encode("utf-16"),
        LINES.replace("shop-", "SHOP-").replace("instance_id", "Instance_ID"),
        json.dumps([A, B], indent=2),
        json.dumps({each["instance_id"]: each for each in (A, B)}, indent=2),
        json.dumps({each["instance_id"]: {**each, "instance_id": None} for each in (A, B)}).replace(
            '"instance_id": null, ', ""
        ),
    ],
    ids=["lines", "bom and blanks", "utf-16", "letter case", "list", "map", "map with no inner id"],
)
def test_every_form_is_read_as_meant(tmp_path, content):
    expected = [
        Prediction(A["instance_id"], "m", 1, A["model_patch"]),
        Prediction(B["instance_id"], "m", 1, ""),
    ]
    assert read(tmp_path, content) == expected


def test_a_repeated_id_is_that_models_next_attempt(tmp_path):
    found = read(tmp_path, json.dumps([A, A, {**A, "model_name_or_path": None}]))
    assert [(each.model, each.attempt) for each in found] == [("m", 1), ("m", 2), ("agent", 1)]


def test_a_map_may_repeat_a_key(tmp_path):
    found = read(tmp_path, '{"shop-0123456789ab": "one", "shop-0123456789ab": "two"}')
    assert [(each.attempt, each.patch) for each in found] == [(1, "one"), (2, "two")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            LINES + json.dumps({**A, "instance_id": "shop-0123456789ac"}),
            "line 3.*did you mean shop-0123456789ab",
        ),
        (json.dumps([A, {**B, "instance_id": "other"}], indent=1), "line 7.*no task 'other'"),
        (LINES + '{"instance_id": ', "line 3: not valid JSON"),
        ('\n{"instance_id": "shop-0123456789ab", "patch": ""}', "line 2: `model_patch` is missing"),
        (json.dumps({**A, "model_patch": 7}), "text of a diff"),
        (json.dumps({**A, "attempt": "first"}), "whole number"),
        (LINES + json.dumps({**A, "attempt": 1}), "line 3.*there twice"),
        ("[1]", "is an object"),
        (" \n", "no prediction"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("limit", ["MAX_FILE_MB", "MAX_PATCH_MB"])
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(predictions, limit, 0)
    with pytest.raises(InputError, match="larger than 0 MB"):
        read(tmp_path, LINES)
