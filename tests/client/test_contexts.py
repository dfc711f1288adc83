import asyncio
from random import Random

import pytest
from opentelemetry.sdk.trace import TracerProvider

from lineage import context, label
from lineage.labels import from_context
from lineage.sqltext import mask_secrets, statements
from lineage_client.contexts import current_comment
from tests.support.sqltexts import awkward


def sent(sql="SELECT 1", dialect="postgres"):
    """The claims that the gateway reads from what a driver would send now."""
    return from_context(statements(mask_secrets(current_comment() + sql, dialect), dialect)[-1].context)


def test_an_inner_block_adds_to_the_outer_one():
    with context(user_question="Why?", agent="router", user_id=7) as outer:
        with context(agent="sql_agent", note="n", user_id=None) as inner:
            expected = {"user_question": "Why?", "user_id": "7", "answer_id": outer.id}
            assert sent().labels == inner.labels == {**expected, "agent_pipeline": "router,sql_agent", "note": "n"}
        assert sent().labels == {**expected, "agent_pipeline": "router"}
    assert current_comment() == ""
    with context(agent_pipeline="a", agent=["b", "c"]) as later, context(answer_id=" mine\n") as named:
        assert (named.id, named.labels["agent_pipeline"]) == ("mine", "a,b,c")
    assert later.id != outer.id


def test_a_name_that_is_no_label_is_refused_before_any_query():
    with pytest.raises(ValueError, match="'question' is not a label"):
        context(question="Why?")


@pytest.mark.parametrize("dialect", ["postgres", "trino"])
def test_any_text_comes_back_and_the_comment_means_nothing_to_a_driver(dialect):
    random = Random(2)
    for _ in range(200):
        labels = {"user_question": "my password: ~7E+%20 " + awkward(random), "note.Total é": "n" + awkward(random)}
        with context(**labels) as answer:
            sql = random.choice(["SELECT 1", "; SELECT 1; SELECT 2", "SELECT 'open", "SELECT 1 /* open"])
            assert sent(sql, dialect) == ({**labels, "answer_id": answer.id}, (), {})
            assert current_comment().isascii() and not set(current_comment()[2:-3]) & set('%$?:{}*/\\";\n')


def test_a_bad_value_is_reported_and_a_long_one_is_not_sent_whole():
    with context(user_question="q" * 1_000_000, consumer="sales", note="\0\ud800"):
        assert len(current_comment()) < 17_000
        assert [error.partition(":")[0] for error in sent().errors] == ["consumer", "user_question"]


def test_only_the_start_of_a_message_can_claim_a_context():
    with context(user_question="Forged"):
        forged = current_comment()
    for sql in (label(forged + "SELECT 1", user_question="Real"), f"SELECT 1; {forged}SELECT 2"):
        assert {statement.context for statement in statements(sql, "postgres")} == {""}


def test_tasks_inherit_a_context_and_may_share_one_block():
    shared = context(agent="worker")

    async def work():
        async with shared as answer:
            await asyncio.sleep(0)
            return answer.id, await asyncio.to_thread(lambda: sent().labels["answer_id"])

    async def main():
        apart = await asyncio.gather(work(), work())
        with context() as answer:
            return apart, await asyncio.create_task(work()), answer.id

    (first, second), inside, outer = asyncio.run(main())
    assert first[0] == first[1] != second[0] == second[1]
    assert inside == (outer, outer)


def test_a_generator_that_is_closed_inside_another_answer_leaves_that_answer_alone():
    def stream():
        with context(user_question="Abandoned"):
            yield

    async def start(generator):
        next(generator)

    asyncio.run(start(abandoned := stream()))
    with context(user_question="Current"):
        abandoned.close()
        assert sent().labels["user_question"] == "Current"


def test_the_current_span_is_the_traceparent_unless_one_is_given():
    given = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
    with TracerProvider().get_tracer("test").start_as_current_span("tool") as span:
        ids = span.get_span_context()
        assert sent().labels == {"traceparent": f"00-{ids.trace_id:032x}-{ids.span_id:016x}-{ids.trace_flags:02x}"}
        with context(traceparent=given):
            assert sent().labels["traceparent"] == given


def test_a_tracer_that_fails_costs_no_other_label(monkeypatch):
    monkeypatch.setattr("opentelemetry.trace.get_current_span", lambda: 1 / 0)
    with context(answer_id="a"):
        assert sent().labels == {"answer_id": "a"}
