"""Two writers of one journal, the buffer in front of the disk, and the journal's own descriptors."""

import errno
import os
import random
import shutil
import subprocess
import sys
import threading
from contextlib import closing
from itertools import pairwise

import pytest

from lineage import capture
from lineage.journal import Journal, JournalReader, JournalSettings, buffer, journal_status, writer
from lineage.journal.buffer import Copier, buffer_of, close_buffer, open_buffer
from lineage.model.bell import Bell
from lineage.recording.lookahead import Lookahead

SMALL = JournalSettings(max_bytes=64 * 1024)


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(buffer, "SHARED_MEMORY", tmp_path)
    (tmp_path / "data").mkdir()
    return tmp_path / "data" / "journal"


def drain(reader):
    frames = [frame for frames in iter(reader.read, []) for frame in frames]
    reader.erase_until(reader.position)
    return frames


def statements(frames):
    return [(frame.position, frame.payload) for frame in frames if frame.statements]


def follow_on(frames):
    """The recorder takes any leap for damage, except before a STARTED."""
    return all(b.position == a.end or b.kind == capture.STARTED for a, b in pairwise(frames))


def test_writers_that_take_turns_make_one_order_with_no_hole(directory):
    chance, written, frames = random.Random(1), [], []
    with closing(Journal(directory, SMALL)) as old, closing(JournalReader(directory)) as reader:
        old.share()
        with closing(Journal(directory, SMALL, number=1, joins=True)) as new:
            assert (old.new_key() >> capture.RELAY_SHIFT, new.new_key() >> capture.RELAY_SHIFT) == (0, 1)
            for turn in range(600):
                if turn == 400:
                    old.close()
                    new.stop_sharing()
                payload = chance.randbytes(chance.choice([0, 100, 3000]))
                journal = chance.choice([old, new]) if turn < 400 else new
                written.append((journal.append(capture.QUERY, 7, payload, 1), payload))
                frames += drain(reader) if turn % 5 == 4 else []
    assert (statements(frames), follow_on(frames)) == (written, True)
    assert [frame.journalled for frame in frames] == list(range(601))


def test_processes_that_write_at_once_lose_nothing(directory):
    program = (
        "import sys, pathlib; from lineage.journal import Journal;"
        "journal = Journal(pathlib.Path(sys.argv[1]), number=1, joins=True); print(flush=True);"
        "[journal.append(20, 2, bytes(500), 1) for _ in range(20000)]"
    )
    with closing(Journal(directory)) as journal, closing(JournalReader(directory)) as reader:
        journal.share()
        with subprocess.Popen([sys.executable, "-c", program, directory], stdout=subprocess.PIPE) as other:
            other.stdout.readline()
            for _ in range(20000):
                journal.append(capture.QUERY, 1, bytes(500), 1)
        frames = drain(reader)
    assert ([frame.journalled for frame in frames], follow_on(frames)) == (list(range(40001)), True)


def test_the_disk_gets_every_byte_across_kills_of_the_writer_and_the_copier(directory):
    chance, written, frames, position = random.Random(2), [], [], 0
    for _ in range(4):
        assert open_buffer(directory, SMALL)
        with closing(Journal(buffer_of(directory), SMALL)) as journal:
            for turn in range(103):
                payload = chance.randbytes(chance.choice([0, 100, 1500]))
                written.append((journal.append(capture.QUERY, 7, payload, 1), payload))
                if turn % 10 == 9:
                    with closing(Copier(directory, SMALL)) as copier:
                        copier.copy()
                    with closing(JournalReader(directory, position)) as reader:
                        frames += drain(reader)
                        position = reader.position
        assert journal_status(directory).relayed == len(written)
        assert not close_buffer(directory), "it holds what the disk does not"
    assert not open_buffer(directory, JournalSettings(on_full="refuse"))
    with closing(JournalReader(directory, position)) as reader:
        frames += drain(reader)
    assert (statements(frames), follow_on(frames), buffer_of(directory).exists()) == (written, True, False)


def test_a_disk_that_is_full_from_the_start_gets_everything_later(directory, monkeypatch):
    def no_space(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    assert open_buffer(directory, SMALL)
    with closing(Journal(buffer_of(directory), SMALL)) as journal, closing(Copier(directory, SMALL)) as copier:
        position = journal.append(capture.QUERY, 7, b"early", 1)
        with monkeypatch.context() as patch:
            patch.setattr(os, "mkdir", no_space)
            copier.copy()
        assert (directory.exists(), journal_status(directory).relayed) == (False, 1)
        copier.copy()
    with closing(JournalReader(directory)) as reader:
        assert statements(drain(reader)) == [(position, b"early")]


def test_a_reader_can_peek_at_what_is_not_on_disk_yet(directory):
    assert open_buffer(directory, SMALL)
    with closing(Journal(buffer_of(directory), SMALL)) as journal, closing(Copier(directory, SMALL)) as copier:
        opened = journal.append(capture.OPENED, 7, b'{"upstream": "postgres"}')
        copied = journal.append(capture.QUERY, 7, b"SELECT a FROM t", 1)
        copier.copy()
        buffered = journal.append(capture.QUERY, 7, b"DROP TABLE t", 1)
        with closing(buffer.open_reader(directory)) as reader:
            assert list(Lookahead(reader, lambda _: None).ddl("postgres", opened)) == ["DROP TABLE t"]
            assert (statements(drain(reader)), reader.position) == ([(copied, b"SELECT a FROM t")], buffered)


def test_a_lost_buffer_is_logged_and_a_deleted_journal_takes_its_buffer_along(directory, caplog):
    def write_and_copy():
        assert open_buffer(directory, SMALL)
        with closing(Journal(buffer_of(directory), SMALL)) as journal, closing(Copier(directory, SMALL)) as copier:
            copier.copy()
            return journal.id, journal.append(capture.QUERY, 7, b"", 1)

    first_id, lost = write_and_copy()
    shutil.rmtree(buffer_of(directory))
    second_id, later = write_and_copy()
    assert (second_id, later > lost, "buffer was lost" in caplog.text) == (first_id, True, True)
    shutil.rmtree(directory)
    assert write_and_copy()[0] != first_id


def test_the_journal_grows_when_every_descriptor_is_taken(directory):
    program = """
import contextlib, os, pathlib, resource, sys
from lineage.journal import Journal
journal = Journal(pathlib.Path(sys.argv[1]))
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
for _ in range(30):
    with contextlib.suppress(OSError):
        while True:
            os.dup(0)
    assert journal.append(20, 7, bytes(1_000_000), 1)
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", program, directory], check=True, stdin=subprocess.DEVNULL)


def test_only_a_frame_that_follows_a_pause_rings_the_bell(directory, monkeypatch):
    with closing(Journal(directory)) as journal, closing(Bell(directory)) as bell:
        bell.listen()
        rang, start = [], writer.now()
        for milliseconds in (100, 101, 105, 109, 114, 115):
            monkeypatch.setattr(writer, "now", lambda at=start + 1000 * milliseconds: at)
            journal.append(capture.QUERY, 7, b"SELECT 1", 1)
            rang += [milliseconds] * bell.wait(0)
    assert rang == [100, 114]


def test_a_sleeping_copier_is_woken_by_the_writer_and_wakes_the_recorder(directory, monkeypatch):
    monkeypatch.setattr(buffer, "_IDLE_SECONDS", 3600)
    monkeypatch.setattr(writer, "_PAUSE_MICROSECONDS", 0)
    open_buffer(directory, SMALL)
    with closing(Journal(buffer_of(directory), SMALL)) as journal, closing(Copier(directory, SMALL)) as copier:
        copier.copy()
        with closing(JournalReader(directory)) as reader, closing(Bell(directory)) as bell:
            bell.listen()
            stop = threading.Event()
            copying = threading.Thread(target=copier.run, args=(stop,), daemon=True)
            copying.start()
            for _ in range(5):
                position = journal.append(capture.QUERY, 7, b"SELECT 1", 1)
                while reader.end <= position:
                    assert bell.wait(60)
                bell.wait(0.05)  # The test holds whether or not the copier has fallen asleep by now.
            stop.set()
            copying.join()
