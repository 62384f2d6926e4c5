"""Cards applied to runs. `r` is resolved, `f` failed, `p` policy, `u` uncertain, `m` missing and `i` infra."""

from dataclasses import replace

import pytest

from fixmine.evaluation._decision.card import Card, RecordedCard
from fixmine.evaluation._decision.decision import apply_card
from fixmine.evaluation._runners.swebench import NO_LOGS
from fixmine.evaluation._scoring.results import Attempt, Conditions, EvaluationRun, Graded
from fixmine.evaluation._scoring.scores import score
from support.results import LETTERS, answer

HALF, COST, WITHIN = {"resolved": 0.5}, {"by": "cost"}, {"by": "cost", "within_points": 5}


def agent(name, letters, start=0, repo=lambda number: "billing", **fields):
    """One letter for each task, or a list with each task's attempts. A field is a value, or a function of the task."""

    def task(number, verdicts):
        own = {key: value(number) if callable(value) else value for key, value in fields.items()}
        attempts = tuple(Attempt(LETTERS[each], **({} if each == "m" else own)) for each in verdicts)
        return Graded(f"t{number}", repo=repo(number), attempts=attempts)

    return EvaluationRun(name, name, {f"t{n}": task(n, each) for n, each in enumerate(letters, start)})


def of(resolved, tasks):
    return "r" * resolved + "f" * (tasks - resolved)


def decide(*runs, clusters=None, **tables):
    card = Card(claim="It works", **tables)
    unrelated = {name: name for run in runs for name in run.tasks}
    return apply_card(card, RecordedCard("0" * 64, card.content), runs, unrelated | (clusters or {}))


def warned(decision, words):
    return any(words in each for each in decision.warnings)


@pytest.mark.parametrize(
    ("letters", "standing", "reason"),
    [
        (of(27, 40), "passes", None),
        (of(26, 40), "open", "not shown to reach 50%, with 65.0% (95% interval 49.5% to 77.9%); about"),
        (of(14, 40), "open", "not shown to reach 50%, with 35.0%"),
        (of(13, 40), "out", "shown to miss 50%, with 32.5% (95% interval 20.1% to 48.0%)"),
        (["rrrrrrrrrr"] * 3, "open", "not shown to reach"),
        (of(13, 30) + "u" * 10, "open", "counting 10 `uncertain` as unresolved"),
        (of(13, 35) + "m" * 5, "open", "counting 5 `missing` as unresolved"),
        (of(27, 40) + "i" * 10, "passes", None),
        (of(8, 8) + "i" * 32, "invalid", "only `infra` for 32 of 40 tasks"),
        (of(8, 8) + "m" * 32, "invalid", "no prediction for 32 of 40 tasks"),
        (of(30, 30) + "i" * 10, "passes", None),
        ("iii", "invalid", "only `infra` for 3 of 3 tasks"),
    ],
)
def test_one_agent_against_the_floor(letters, standing, reason):
    run = agent("a", letters)
    decision = decide(run, floors=HALF)
    [only] = decision.agents
    assert (only.standing, only.passes) == (standing, standing == "passes")
    assert decision.outcome == {"passes": "chosen", "out": "all-out"}.get(standing, "undecided")
    assert reason in only.reasons[0] if reason else only.reasons == ()
    assert only.resolved == score(run).overall.rate
    assert warned(decision, "though it has only `infra` for 10") == (only.passes and "i" in letters)


def test_resolved_and_accepted_counts_related_tasks_once_too():
    run = agent("a", "rrrrf", answers=lambda number: (answer("ana", number, "accept"),))
    [only] = decide(run, clusters={f"t{number}": "c" for number in range(4)}).agents
    assert (only.review.rate, only.resolved.value) == (only.resolved, 0.5)


def test_the_answer_itself_says_that_the_choice_may_have_cheated():
    cheat = agent("a", "r" * 20, warnings=("special-cases-tests",))
    assert decide(cheat, floors=HALF).answer.endswith(
        "But it has 20 resolved attempts that may have cheated (special-cases-tests)."
    )
    assert "But" not in decide(agent("a", "r" * 20), floors=HALF).answer


def test_a_floor_that_is_missed_says_how_many_attempts_went_over_the_budget():
    [only] = decide(agent("a", "r" * 20, cost_usd=3), floors=HALF, budget={"max_cost_usd": 2}).agents
    assert only.reasons[0].endswith("after 20 attempts went over the budget")


def test_related_tasks_count_once():
    run, copies = agent("a", of(30, 40)), {f"t{number}": "one" for number in range(21)}
    assert decide(run, floors=HALF).choice == "a"
    decision = decide(run, floors=HALF, clusters=copies)
    assert (decision.choice, decision.agents[0].clusters, decision.agents[0].resolved.value) == (
        None,
        20,
        0.5,
    )
    assert "these 40 count as 20" in decision.population


def test_the_classes_of_attempt_stay_apart():
    [only] = decide(agent("a", "rrrrrffffpppuumi")).agents
    assert list(only.attempts.items()) == [
        ("resolved", 5),
        ("task_failure", 4),
        ("policy_failure", 3),
        ("grader_uncertainty", 2),
        ("invalid", 2),
    ]


def reviewed(*choices):
    return lambda number: tuple(
        answer(f"r{n}", number, each) for n, each in enumerate(choices[number].split())
    )


@pytest.mark.parametrize(
    ("floors", "run", "result"),
    [
        ({"policy_violations": 1}, agent("a", "rrp"), "met"),
        ({"policy_violations": 1}, agent("a", "rpp"), "missed"),
        ({"policy_violations": 0}, replace(agent("a", "rrf"), notes=(NO_LOGS,)), "not-measured"),
        ({"review_accepted": 0.5}, agent("a", "rr"), "not-measured"),
        ({"review_accepted": 0.5}, agent("a", "rf", answers=reviewed("", "accept")), "not-measured"),
        ({"review_accepted": 0.5}, agent("a", "rrr", answers=reviewed("accept", "reject", "")), "met"),
        ({"review_accepted": 0.5}, agent("a", "r", answers=reviewed("accept reject")), "missed"),
        ({"p95_seconds": 60}, agent("a", "rr"), "not-measured"),
        ({"p95_seconds": 60}, agent("a", "r" * 20, seconds=lambda n: 60 if n else 900), "met"),
        ({"p95_seconds": 60}, agent("a", "r" * 20, seconds=lambda n: 60 if n > 1 else 900), "missed"),
        ({"p95_seconds": 60}, agent("a", "r" * 20, seconds=lambda n: 60 if n else None), "met"),
        ({"p95_seconds": 60}, agent("a", "r" * 20, seconds=lambda n: 60 if n > 1 else None), "not-measured"),
        ({"p95_seconds": 60}, agent("a", "r" * 20, seconds=lambda n: 90 if n > 9 else None), "missed"),
    ],
)
def test_the_floors_that_go_by_what_happened(floors, run, result):
    decision = decide(run, floors=floors)
    [check] = decision.agents[0].checks
    assert (check.result, decision.choice) == (result, "a" if result == "met" else None)
    assert decision.agents[0].reasons == (() if result == "met" else (f"{check.floor}: {check.reason}",))
    assert decision.outlook is None


@pytest.mark.parametrize(
    ("runs", "rule", "choice", "words"),
    [
        ({"dear": (of(38, 40), 2), "cheap": (of(30, 40), 1)}, COST, "cheap", "the cheapest"),
        ({"dear": (of(38, 40), 2), "cheap": (of(30, 40), 1)}, WITHIN, "dear", "the only agent"),
        ({"dear": (of(160, 200), 2), "cheap": (of(159, 200), 1)}, WITHIN, "cheap", "the cheapest"),
        (
            {"a": (of(31, 40), 2), "b": (of(30, 40)[::-1], 1)},
            WITHIN,
            None,
            "not shown to be within 5 points of b",
        ),
        ({"a": (of(30, 40), 1), "b": (of(30, 40), 1)}, COST, None, "neither is shown to be the cheapest"),
        ({"a": (of(30, 40), 1), "b": (of(40, 40), 1)}, COST, "b", "any agent of about its cost"),
        ({"a": (of(30, 40), 1), "b": (of(30, 40), None)}, COST, None, "not known for b"),
        ({"a": (of(30, 40), None), "b": (of(5, 40), 1)}, COST, "a", "the only agent"),
        ({"honest": (of(30, 40), 2), "cheat": (of(39, 39) + "p", 1)}, WITHIN, "honest", "the only agent"),
        ({"whole": (of(30, 40), 2), "picky": ("r" * 9 + "m" * 31, 1)}, WITHIN, "whole", "the only agent"),
        ({"a": (of(38, 40), 2), "b": (of(30, 40), 1)}, {"by": "resolved"}, "a", "resolves the most"),
        (
            {"a": (of(32, 40), 2), "b": (of(30, 40), 1)},
            {"by": "resolved"},
            None,
            "neither is shown to resolve",
        ),
        ({"a": (of(27, 40), 2), "b": (of(26, 40), 1)}, {"by": "resolved"}, None, "not shown to resolve more"),
        ({"a": (of(27, 40), 2), "b": (of(26, 40), 1)}, {}, "a", "the only agent"),
        ({"a": (of(38, 40), 2), "b": (of(30, 40), 1)}, {}, "a", "resolves the most"),
        ({"a": (of(5, 40), 2), "b": ("p", 1)}, COST, None, "Choose none"),
    ],
)
def test_the_choice(runs, rule, choice, words):
    entered = [agent(name, letters, cost_usd=cost) for name, (letters, cost) in runs.items()]
    for order in (entered, entered[::-1]):
        decision = decide(*order, floors=HALF | {"policy_violations": 0}, choose=rule)
        assert decision.choice == choice
        assert words in decision.answer


def test_a_better_agent_that_awaits_review_is_not_passed_over():
    weaker = agent("weaker", of(28, 40), cost_usd=1, answers=reviewed(*["accept"] * 40))
    decision = decide(
        weaker, agent("best", of(40, 40), cost_usd=2), floors={"review_accepted": 1}, choose=WITHIN
    )
    assert decision.answer.endswith("is shown to be more than 5 points behind best.")
    assert (decision.choice, decision.outlook) == (None, None)


def test_agents_are_compared_on_the_tasks_that_they_share():
    easy, whole = agent("easy", of(30, 30)), agent("whole", of(30, 45))
    decision = decide(easy, whole, floors=HALF, choose={"by": "resolved"})
    assert (decision.choice, decision.agents[1].difference.value) == (None, 0)
    assert warned(decision, "different tasks, with 30 tasks in common")
    for rule in ({}, COST, WITHIN):
        apart = decide(
            agent("a", of(9, 9), cost_usd=1), agent("b", of(5, 9), start=9, cost_usd=2), choose=rule
        )
        assert "no task in common" in apart.answer
        assert apart.outlook is None


def test_the_estimate_of_more_tasks():
    near, far = (decide(agent("a", of(count, 40)), floors=HALF) for count in (26, 23))
    assert 5 <= near.more_tasks < far.more_tasks <= 400
    assert far.outlook.startswith(f"About {far.more_tasks} more tasks would settle it")
    level = decide(agent("a", of(20, 40)), floors=HALF)
    assert (level.more_tasks, "10,000 more tasks would not" in level.outlook) == (None, True)


def test_a_tie_in_cost_settles_the_question():
    def twins(tasks):
        runs = (agent(name, of(tasks * 3 // 4, tasks), cost_usd=1) for name in "ab")
        return decide(*runs, floors=HALF, choose=WITHIN)

    assert twins(40).more_tasks == 40
    assert twins(80).outlook.startswith("Either will do.")


def test_a_cheaper_agent_that_may_yet_pass_is_pointed_out():
    dear, cheap = agent("dear", of(36, 40), cost_usd=2), agent("cheap", of(25, 40), cost_usd=1)
    decision = decide(dear, cheap, floors=HALF, choose=COST)
    assert decision.choice == "dear"
    assert decision.outlook.endswith("more tasks, cheap may be chosen instead.")


def test_results_from_elsewhere_are_held_to_the_budget():
    run = agent(
        "a", "rrrrpi", seconds=lambda n: 61 if n in (0, 4, 5) else 60, cost_usd=lambda n: 3 * (n == 1)
    )
    run = replace(run, conditions=Conditions(pin="", runtime="harbor", budget={"seconds": 900}))
    decision = decide(run, budget={"seconds": 60, "max_cost_usd": 2, "attempts": 2})
    assert list(decision.agents[0].attempts.values()) == [2, 2, 1, 0, 1]
    assert decision.agents[0].statuses["over-budget"] == 1
    for words in ("seconds was 900", "max_cost_usd was unlimited", "up to 1 attempt"):
        assert warned(decision, words)
    assert decision.notes == (
        "a: 2 attempts that passed the tests went over the card's budget, and so failed",
    )


def test_a_limit_that_cannot_be_checked_is_said():
    [only] = decide(agent("a", "rr", seconds=5), budget={"seconds": 60, "max_cost_usd": 2}).agents
    assert only.reasons == ("budget.max_cost_usd: not checked for 2 of 2 attempts, which state no cost",)


def test_what_counts_against_a_passing_agent_is_said():
    run = agent(
        "a",
        of(50, 60),
        repo=lambda number: "web" if number >= 50 else "billing",
        warnings=lambda number: () if number else ("special-cases-tests",),
        answers=reviewed("accept", *[""] * 59),
    )
    decision = decide(run, floors=HALF | {"review_accepted": 0.8}, choose=COST)
    assert decision.choice == "a"
    for words in ("may have cheated", "shown to miss it on web", "rests on 1 of 50", "cost is not known"):
        assert warned(decision, words)
