"""Tokens, prices and the ceiling."""

import json
import threading
from dataclasses import replace

import pytest

from fixmine._agents.relay.answers import Answer
from fixmine._agents.relay.costs import Tokens, cost_of, estimate, usage_of
from fixmine._agents.relay.relay import MAX_PARALLEL, check_model
from fixmine._agents.traffic import Usage
from fixmine.errors import InputError
from fixmine.settings.agents import Agent
from support.relayed import DIALECTS
from support.servers.model import hang, say
from support.servers.processes import until

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")

LONG = "word " * 800


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_cached_and_reasoning_tokens_are_counted_alike_in_every_api(relayed, dialect, stream):
    turn = say("Yes.", input_tokens=1000, cache_read_tokens=600, output_tokens=50, reasoning_tokens=30)
    one = relayed(dialect, [turn, turn], price={"input": 10, "output": 100, "cache_read": 1})
    one.ask(stream), one.ask(stream)
    assert one.exchanges[0].usage == Usage(1, 1000, 50, 600, 0, pytest.approx(0.0096))
    assert one.relay.usage == Usage(2, 2000, 100, 1200, 0, pytest.approx(0.0192))


@pytest.mark.parametrize("asks", [False, True])
def test_a_chat_stream_shows_its_usage_only_to_an_agent_that_asked(relayed, asks):
    one = relayed("chat")
    body = one.ask(stream=True, stream_options={"include_usage": asks}).body
    assert (b'"usage"' in body, body.endswith(b"data: [DONE]\n\n")) == (asks, True)
    assert one.relay.usage.input_tokens == 100


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_answer_with_no_usage_is_estimated(relayed, dialect, stream):
    one = relayed(dialect, [say(LONG, reports_usage=False)])
    one.ask(stream, user=LONG * 2)
    usage = one.relay.usage
    assert (2000 < usage.input_tokens < 2100, 1000 < usage.output_tokens < 1100) == (True, True)
    assert usage.cost_usd > 12


def test_an_image_is_not_estimated_as_if_it_were_text():
    assert estimate({"data": "iVBORw0+/" * 200_000}) < 2000


@pytest.mark.parametrize("dialect", DIALECTS)
def test_closing_counts_a_stream_so_far_and_ends_it_at_the_endpoint(relayed, dialect):
    one = relayed(dialect, [say(LONG + "end", then="hang")])
    assert any(b"word end" in line for line in one.start(stream=True).getresponse())
    one.relay.close()
    usage = one.relay.usage
    assert (usage.requests, 1000 < usage.output_tokens < 1100) == (1, True)
    assert LONG + "end" in json.dumps(one.exchanges[0].response)
    assert one.server.left.acquire(timeout=120)
    one.finish()
    assert (one.relay.usage, one.relay.trouble, one.stops) == (usage, None, 0)


def test_closing_ends_a_request_that_has_had_no_reply(relayed):
    one = relayed(script=[hang()])
    one.start()
    assert one.server.hanging.acquire(timeout=120)
    one.finish()
    assert one.server.left.acquire(timeout=120)
    assert (one.relay.usage, one.relay.trouble) == (Usage(), None)


def test_an_agent_that_hangs_up_pays_for_the_whole_answer(relayed):
    has_left = threading.Event()
    one = relayed(
        "responses", lambda _: has_left.wait(120) and say("Hm.", output_tokens=900, reasoning_tokens=899)
    )
    one.start(stream=True).close()
    has_left.set()
    one.threads[0].join(120)
    assert (one.relay.usage.output_tokens, one.relay.trouble) == (900, None)


def priced(model, tokens, endpoint="https://gateway.invalid"):
    return cost_of(Agent(name="a", endpoint=endpoint), model, tokens)


def test_the_table_prices_a_model_by_its_maker_or_by_the_endpoint():
    tokens = Tokens(10_000, 1000, cache_read=4000, cache_write=2000, cache_write_1h=1000, web_searches=1)
    dollars = pytest.approx((4000 * 3 + 4000 * 0.3 + 1000 * 3.75 + 1000 * 6 + 1000 * 15) / 1e6 + 0.01)
    assert priced("claude-sonnet-4-5", tokens) == priced("anthropic/claude-sonnet-4-5", tokens) == dollars
    assert priced("llama-3.3-70b-versatile", tokens) is None
    assert priced("llama-3.3-70b-versatile", tokens, "https://api.groq.com/openai/v1") > 0
    assert priced("gpt-5", replace(tokens, context={"service_tier": "priority"})) > priced("gpt-5", tokens)


def test_a_model_with_no_price_is_counted_and_its_cost_is_unknown(relayed):
    one = relayed(price=None)
    one.ask()
    assert one.relay.usage == Usage(1, 100, 10, cost_usd=None)


def test_with_no_model_in_the_config_each_request_is_priced_by_its_own(relayed):
    one = relayed(script=[say("a", cache_write_tokens=40)], model=None, price=None)
    one.ask(model="claude-haiku-4-5")
    assert one.relay.usage == Usage(1, 100, 10, 0, 40, pytest.approx((60 + 40 * 1.25 + 10 * 5) / 1e6))


@pytest.mark.parametrize(
    ("dialect", "usage", "counts"),
    [
        ("chat", {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 50}, (10, 40, 0)),
        ("chat", {"prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 99}}, (10, 0, 10)),
        ("chat", {"prompt_tokens": -5, "completion_tokens": "many"}, (1, 0, 0)),
        (
            "messages",
            {
                "input_tokens": 10,
                "output_tokens": 2,
                "iterations": [
                    {"type": "compaction", "input_tokens": 500, "output_tokens": 30},
                    {"type": "message", "input_tokens": 10, "output_tokens": 2},
                ],
            },
            (510, 32, 0),
        ),
    ],
)
def test_unusual_reports_of_usage(dialect, usage, counts):
    answer = Answer(dialect)
    answer.feed(json.dumps({"usage": usage}).encode())
    answer.end()
    found = usage_of(Agent(name="a"), "gpt-5", {}, answer)
    assert (found.input_tokens, found.output_tokens, found.cache_read_tokens) == counts


@pytest.mark.parametrize(
    ("model", "remedy"), [(None, "set `model`"), ("ours", "`price = "), ("gemma-3", "`price = ")]
)
def test_a_ceiling_needs_a_price(model, remedy):
    agent = Agent(name="a", api="openai", endpoint="https://gateway.invalid", model=model)
    check_model(agent, None)
    with pytest.raises(InputError, match=remedy):
        check_model(agent, 1)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_passing_the_ceiling_ends_the_attempt_and_reaching_it_does_not(relayed, dialect, stream):
    one = relayed(dialect, max_cost=0.6)
    assert [one.ask(stream).status for _ in range(3)] == [200] * 3
    assert (one.relay.trouble, one.stops) == (None, 0)
    assert one.ask(stream).status == 200
    assert (one.relay.trouble.kind, one.stops) == ("over-budget", 1)
    assert b"spent $0.8000, and its ceiling is $0.6" in one.ask(stream).body
    assert (len(one.server.requests), len(one.exchanges), one.stops) == (4, 4, 1)


def test_a_stream_that_is_cut_by_closing_can_pass_the_ceiling(relayed):
    one = relayed(script=[say(LONG + "end", then="hang")], max_cost=1)
    assert any(b"word end" in line for line in one.start(stream=True).getresponse())
    one.relay.close()
    assert (one.relay.trouble.kind, one.stops) == ("over-budget", 0)


@pytest.mark.parametrize(("ceiling", "at_once"), [(None, MAX_PARALLEL), (0.7, 3)])
def test_parallel_requests_are_held_back_so_that_one_at_most_passes_the_ceiling(relayed, ceiling, at_once):
    may_answer = threading.Event()
    one = relayed(script=lambda request: say("a") if may_answer.wait(120) else None, max_cost=ceiling)
    may_answer.set()
    one.ask()
    may_answer.clear()
    connections = [one.start() for _ in range(12)]
    until(lambda: len(one.relay._state._waiters) == 12 - at_once, "the rest to wait", pause=0.01)
    until(lambda: len(one.server.asked) == 1 + at_once, "the first to arrive", pause=0.01)
    may_answer.set()
    statuses = [connection.getresponse().status for connection in connections]
    assert statuses.count(200) == len(one.server.asked) - 1 == (at_once if ceiling else 12)
