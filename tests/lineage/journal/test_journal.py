import errno
import os
import random
import stat
from contextlib import closing

import pytest

from lineage import capture
from lineage.journal import Journal, JournalError, JournalReader, JournalSettings, Refused, journal_status, writer
from lineage.journal.files import CONTROL, FORMAT, IDENTITY, SIGNATURE, segments

SMALL = JournalSettings(max_bytes=64 * 1024)


@pytest.fixture(autouse=True)
def retry_at_once(monkeypatch):
    monkeypatch.setattr(writer, "_RETRY_SECONDS", 0)


def read_all(directory, position=0):
    """Position to payload, of every statement."""
    with closing(JournalReader(directory, position)) as reader:
        frames = [frame for frames in iter(reader.read, []) for frame in frames]
    return {frame.position: frame.payload for frame in frames if frame.kind == capture.QUERY}


def write(journal, payloads):
    return {journal.append(capture.QUERY, 7, payload, 1): payload for payload in payloads}


def fill(journal):
    while journal.append(capture.QUERY, 7, b"x" * 100, 1):
        pass


def test_frames_of_any_size_come_back_in_order_across_segments_and_restarts(tmp_path):
    rng, written = random.Random(1), {}
    for _ in range(3):
        with closing(Journal(tmp_path)) as journal:
            sizes = [*rng.choices([0, 1, 100, 70_000, 600_000], k=30), 9_000_000, 5]
            written |= write(journal, map(rng.randbytes, sizes))
    assert list(read_all(tmp_path).items()) == list(written.items())
    assert journal_status(tmp_path).relayed == len(written)


def test_reading_resumes_from_any_frame(tmp_path):
    with closing(Journal(tmp_path)) as journal:
        written = write(journal, [b"a", b"b", b"c"])
    assert list(read_all(tmp_path, list(written)[1]).values()) == [b"b", b"c"]


@pytest.mark.parametrize("seed", range(20))
def test_damage_costs_only_the_frames_that_it_touches(tmp_path, seed):
    rng = random.Random(seed)
    with closing(Journal(tmp_path)) as journal:
        written = write(journal, [b"select %d" % number for number in range(200)])
    segment = segments(tmp_path)[0]
    start = rng.choice(list(written)) + rng.randrange(40)
    damage = rng.choice([bytes, rng.randbytes])(rng.randrange(8, 200))
    with open(segment.path, "r+b") as file:
        os.pwrite(file.fileno(), damage, start - segment.start)
    found = read_all(tmp_path)
    assert found.items() <= written.items()
    assert {position for position in written if not start - 60 < position < start + len(damage)} <= found.keys()


def test_a_torn_last_frame_is_dropped_and_its_position_is_never_used_again(tmp_path):
    with closing(Journal(tmp_path)) as journal:
        *_, torn = write(journal, [b"whole", b"torn in the middle"])
    segment = segments(tmp_path)[0]
    os.truncate(segment.path, torn - segment.start + 45)
    with closing(Journal(tmp_path)) as journal:
        (later,) = write(journal, [b"later"])
    assert later > torn
    assert list(read_all(tmp_path).values()) == [b"whole", b"later"]


def test_a_lost_control_page_keeps_the_id_and_the_count(tmp_path):
    with closing(Journal(tmp_path)) as first:
        write(first, [b"a", b"b"])
    (tmp_path / CONTROL).write_bytes(b"garbage")
    with closing(Journal(tmp_path)) as second:
        assert (second.id, journal_status(tmp_path).relayed) == (first.id, 2)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / CONTROL).write_bytes(IDENTITY.pack(SIGNATURE, FORMAT + 1, b"0123456789") + bytes(24))
    with pytest.raises(JournalError, match="needs a newer lineage-gateway"):
        Journal(tmp_path)


def test_a_full_journal_counts_what_it_drops_and_goes_on_once_it_is_read(tmp_path):
    with closing(Journal(tmp_path, SMALL)) as journal, closing(JournalReader(tmp_path)) as reader:
        fill(journal)
        assert journal.append(capture.QUERY, 7, b"x" * 100, 3) == 0
        assert journal.append(capture.READY, 7, b"x" * 100), "outcomes have a reserve"
        assert journal_status(tmp_path).dropped == 4
        reader.erase_until(reader.end)
        assert journal.append(capture.QUERY, 7, b"x" * 100, 1)


def test_an_ending_that_finds_no_room_is_written_before_anything_later(tmp_path):
    with closing(Journal(tmp_path, SMALL)) as journal, closing(JournalReader(tmp_path)) as reader:
        fill(journal)
        while journal.append(capture.READY, 7, b""):
            pass
        journal.append_eventually(capture.CLOSED, 7, b"\0")
        reader.position = reader.end
        reader.erase_until(reader.end)
        journal.append(capture.QUERY, 8, b"next", 1)
        assert [frame.kind for frame in reader.read()] == [capture.CLOSED, capture.QUERY]


def test_refuse_turns_statements_away_and_drops_none(tmp_path):
    with closing(Journal(tmp_path, JournalSettings(max_bytes=64 * 1024, on_full="refuse"))) as journal:
        with pytest.raises(Refused):
            fill(journal)
        assert journal_status(tmp_path).dropped == 0


def test_a_full_disk_is_a_full_journal(tmp_path, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with closing(Journal(tmp_path, SMALL)) as journal:
        with monkeypatch.context() as patch:
            patch.setattr(os, "posix_fallocate", no_space)
            fill(journal)
        assert journal.append(capture.QUERY, 7, b"x" * 100, 1)
    assert journal_status(tmp_path).dropped == 1


def test_what_is_erased_leaves_the_disk_and_the_rest_is_private(tmp_path):
    with closing(Journal(tmp_path)) as journal, closing(JournalReader(tmp_path)) as reader:
        _, second = write(journal, [b"planted", b"kept"])
        reader.erase_until(second)
    assert list(read_all(tmp_path).values()) == [b"kept"]
    for path in tmp_path.iterdir():
        assert b"planted" not in path.read_bytes()
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
