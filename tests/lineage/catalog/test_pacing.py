from collections import Counter
from concurrent.futures import Future

from lineage.catalog.pacing import Budget, Pacer
from tests.support.waiting import wait_for


def test_a_budget_allows_a_burst_and_then_its_share():
    budget, at, reads = Budget(burst=1.0, share=0.1, least=0.25), 10**9, 0
    while budget.opens_at <= at:
        budget.spend(0.001, at)
        reads += 1
    assert (reads, budget.opens_at - at) == (5, 2_500_000)


def test_a_silent_engine_is_waited_for_once_and_its_late_answer_is_kept():
    pacer, future, started, kept = Pacer("db", 0.01, Counter()), Future(), [], []
    for _ in range(3):
        pacer.read(lambda: started.append(1) or future, lambda value, at: kept.append(value))
    assert (started, kept, pacer.failure) == ([1], [], "no answer in time")
    future.set_result("late")
    pacer.collect()
    assert (kept, pacer.failure) == (["late"], None)


def test_a_failed_read_is_tried_again_after_a_pause(caplog):
    pacer, tries = Pacer("db", 1, Counter()), []

    def refuse():
        tries.append(Future())
        tries[-1].set_exception(ConnectionRefusedError("postgresql://reader:hunter2@db"))
        return tries[-1]

    calls = []
    wait_for(lambda: calls.append(pacer.read(refuse, None)) or len(tries) == 3)
    assert len(calls) > len(tries)
    assert caplog.messages == ["cannot read the catalog of 'db': the engine cannot be reached"]
