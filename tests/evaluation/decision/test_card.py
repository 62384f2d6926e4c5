import tomllib

import pytest

from fixmine.errors import InputError
from fixmine.evaluation._decision.card import changed_keys, limit_from, read_card

WHOLE = """
claim = "Completes our maintenance tasks within the production budget"
[budget]
seconds = 1200
attempts = 2
max_cost_usd = 2.0
[floors]
resolved = 0.5
policy_violations = 0
review_accepted = 0.8
p95_seconds = 900
[choose]
by = "cost"
within_points = 5
"""


def card_of(tmp_path, text):
    (tmp_path / "card.toml").write_text(text)
    return read_card(tmp_path / "card.toml")


def test_every_key_is_read_and_recorded(tmp_path):
    assert card_of(tmp_path, WHOLE)[1].content == tomllib.loads(WHOLE)


def test_only_the_claim_is_needed(tmp_path):
    assert card_of(tmp_path, 'claim = "It works"\n[floors]')[1].content == {"claim": "It works"}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("claim =", "# ", "`claim` is missing"),
        ('"Completes our maintenance tasks within the production budget"', '" "', "it is blank"),
        ("[floors]", "[floor]", "did you mean `floors`"),
        ("resolved = 0.5", "resolve = 0.5", "did you mean `resolved`"),
        ("[choose]", "", "`by` in .floors.; it belongs in .choose."),
        ("resolved = 0.5", "resolved = 50", "such as 0.5 for 50%"),
        ("resolved = 0.5", "resolved = nan", "a share from 0 to 1"),
        ("resolved = 0.5", "resolved = true", "write a number"),
        ("resolved = 0.5", "resolved = 0,5", "not valid TOML"),
        ("violations = 0", "violations = 0.05", "`policy_violations` in .floors. is 0.05"),
        ("seconds = 1200", "seconds = 0", "`seconds` in .budget. is 0"),
        ("2.0", "inf", "`max_cost_usd` in .budget. is inf"),
        ('"cost"', '"speed"', "'cost' or 'resolved'"),
        ("points = 5", "points = -5", "`within_points` in .choose. is -5"),
    ],
)
def test_a_wrong_card_is_refused_with_the_cause(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        card_of(tmp_path, WHOLE.replace(old, new))


@pytest.mark.parametrize(
    ("flag", "card", "limit"), [(None, 2, 2), (2, None, 2), (2, 2.0, 2), (None, None, None)]
)
def test_a_flag_may_repeat_the_card_or_add_to_it(flag, card, limit):
    assert limit_from("--max-cost", flag, "max_cost_usd", card) == limit


def test_changed_keys_include_those_added_and_removed():
    before = {"claim": "A", "floors": {"resolved": 0.5, "policy_violations": 0}}
    now = {"claim": "A", "floors": {"resolved": 0.4}, "choose": {"by": "cost"}}
    assert changed_keys(before, now) == {
        "floors.resolved": (0.5, 0.4),
        "floors.policy_violations": (0, None),
        "choose.by": (None, "cost"),
    }
