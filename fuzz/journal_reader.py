"""However segments are damaged, the reader ends, invents no frame, and returns every frame that is still whole."""

import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

from lineage.journal import Journal, JournalReader, JournalSettings
from lineage.journal.files import MARK, segments


@cache
def _journal():
    """Its directory, frames and segments' contents. The payloads look like the starts of frames."""
    directory = tempfile.TemporaryDirectory()
    path = Path(directory.name)
    with closing(Journal(path, JournalSettings(max_bytes=1 << 16))) as journal:
        for number in range(120):
            journal.append(20, number, (MARK + bytes([number, 0, 0, 0])) * (number % 11) ** 2, statements=1)
    return directory, _read(path), {segment: segment.path.read_bytes() for segment in segments(path)}


def _read(directory):
    with closing(JournalReader(directory)) as reader:
        return [frame for frames in iter(reader.read, []) for frame in frames]


def check(data):
    """Each blow is eight bytes: the segment, the offset, what to do, and the bytes to write."""
    directory, frames, written = _journal()
    contents = {segment: bytearray(content) for segment, content in written.items()}
    for blow in (data[at : at + 8] for at in range(0, len(data) - 7, 8)):
        content = list(contents.values())[blow[0] % len(contents)]
        offset = int.from_bytes(blow[1:3]) % (len(content) + 1)
        if blow[3] > 250:
            del content[offset:]
        else:
            patch = (blow[4:] * (blow[3] + 1))[: len(content) - offset]
            content[offset : offset + len(patch)] = patch
    for segment, content in contents.items():
        segment.path.write_bytes(content)

    def is_whole(position, following, *_):
        segment = max(each for each in written if each.start <= position)
        span = slice(position - segment.start, following - segment.start)
        return contents[segment][span] == written[segment][span]

    assert _read(Path(directory.name)) == [frame for frame in frames if is_whole(*frame)]
