"""Two clocks stand for the relay's and the recorder's. The system's time is a stand-in that a test can step."""

from types import SimpleNamespace

import pytest

from lineage.model.clock import Clock

SECOND = 10**6
HOUR = 3600


class Machine:
    def __init__(self, file):
        self.system, self.steady, self._file = 1_800_000_000, 50, file

    def wait(self, seconds):
        self.system, self.steady = self.system + seconds, self.steady + seconds

    def process(self):
        clock = Clock()
        clock.share_through(self._file)
        return lambda: clock.now() / SECOND


@pytest.fixture
def machine(monkeypatch, tmp_path):
    machine = Machine(tmp_path / "clock.json")
    time = SimpleNamespace(time_ns=lambda: machine.system * 10**9, monotonic_ns=lambda: machine.steady * 10**9)
    monkeypatch.setattr("lineage.model.clock.time", time)
    return machine


def test_it_follows_a_step_forward_and_writes_nothing(machine, tmp_path):
    now = machine.process()
    machine.system += HOUR
    assert (now(), list(tmp_path.iterdir())) == (machine.system, [])


def test_after_a_step_back_all_processes_go_on_together_until_the_system_catches_up(machine):
    busy, idle = machine.process(), machine.process()
    before = busy()
    machine.system -= HOUR
    assert busy() == before
    machine.wait(100)
    assert busy() == idle() == machine.process()() == before + 90
    machine.wait(10 * HOUR)
    assert busy() == idle() == machine.system


def test_a_step_that_is_undone_leaves_no_lead(machine):
    busy, idle = machine.process(), machine.process()
    machine.system -= HOUR
    busy()
    machine.wait(10)
    machine.system += HOUR
    assert busy() == idle() == machine.system


def test_a_process_that_missed_a_step_forward_and_back_does_not_fall_behind(machine):
    busy, idle = machine.process(), machine.process()
    for step in (HOUR, -HOUR):
        machine.system += step
        busy()
    assert idle() == busy() == machine.system + HOUR


def test_the_lead_outlives_a_reboot(machine):
    now = machine.process()
    machine.system -= HOUR
    before = now()
    machine.system, machine.steady = machine.system + 100, 5
    assert machine.process()() == before + 90
