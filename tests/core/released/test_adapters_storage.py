import json
from datetime import UTC, datetime
from fractions import Fraction

import pytest

from fixmine._released import adapters_storage as released
from fixmine._storage import s3
from fixmine.evaluation._scoring.statistics import paired, wilson


@pytest.mark.parametrize(
    ("one", "other", "interval"),
    [
        ((56, 70), (48, 80), (0.0524, 0.3339)),
        ((9, 10), (3, 10), (0.1705, 0.8090)),
        ((5, 56), (0, 29), (-0.0381, 0.1926)),
        ((0, 10), (0, 20), (-0.1611, 0.2775)),
    ],
)
def test_an_unpaired_difference_as_published(one, other, interval):
    """Newcombe (1998), Statistics in Medicine 17:873, table II, method 10."""
    found = released.unpaired_difference(wilson(*one), wilson(*other))
    assert (round(found.low, 4), round(found.high, 4)) == interval


def test_the_tests_give_p_values_and_an_interval():
    differences = [Fraction(1), *[Fraction(-1)] * 7, *[Fraction()] * 13]
    assert round(released.paired_test(differences), 3) == 0.070
    assert released.paired_difference(differences) == paired(differences).estimate()
    assert released.unpaired_test((3, 4), (1, 4)) == pytest.approx(34 / 70)


def test_predictions_are_read_as_a_list_and_named_after_their_file(tmp_path):
    path = tmp_path / "agent.jsonl"
    path.write_text(json.dumps({"instance_id": "shop-1", "model_patch": "diff", "cost": "much"}))
    [prediction] = released.read_predictions(path, {"shop-1"})
    assert (prediction.model, prediction.patch) == ("agent", "diff")


def test_a_bucket_has_and_walks_objects(monkeypatch):
    class OneObject:
        def call_s3(self, method, **request):
            if method == "head_object" and request["Key"] != "store/v1/a":
                raise type("NoSuchKey", (Exception,), {})
            written = datetime.fromtimestamp(60, UTC)
            return {"Contents": [{"Key": "store/v1/a", "Size": 3, "LastModified": written}]}

    monkeypatch.setattr(s3, "_filesystem", lambda *key: OneObject())
    bucket = released.Bucket("s3://corpus/store")
    assert (bucket.has("v1/a"), bucket.has("v1/b")) == (True, False)
    assert [(each.path, each.size, each.written) for each in bucket.walk("v1")] == [("v1/a", 3, 60)]
