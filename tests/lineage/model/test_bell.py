"""A wait of an hour stands for one that only a ring can end."""

import threading
from contextlib import closing

from lineage.model.bell import Bell

HOUR = 3600


def test_rings_are_kept_until_the_next_wait_and_count_once(tmp_path):
    with closing(Bell(tmp_path)) as listener, closing(Bell(tmp_path)) as ringer:
        ringer.ring()  # Nobody listens yet.
        assert listener.listen() and not listener.wait(0)
        for _ in range(5000):  # more than the socket holds
            ringer.ring()
        assert listener.wait(HOUR) and not listener.wait(0)


def test_each_directory_has_its_own_bell(tmp_path):
    (tmp_path / "other").mkdir()
    with closing(Bell(tmp_path)) as listener, closing(Bell(tmp_path / "other")) as ringer:
        listener.listen()
        ringer.ring()
        assert not listener.wait(0)


def test_a_listener_that_cannot_hear_polls(tmp_path):
    with closing(Bell(tmp_path)) as first, closing(Bell(tmp_path)) as second:
        assert first.listen() and not second.listen()
        assert not second.wait(HOUR)


def test_a_stop_ends_the_wait(tmp_path):
    with closing(Bell(tmp_path)) as listener:
        listener.listen()
        listener.ring_when(stop := threading.Event())
        stop.set()
        assert listener.wait(HOUR)
