"""The file between the relays and the recorder: one writer at a time, one reader, and a total order of events.

`writer` appends and `reader` reads, in the format of `files`. `buffer` keeps the disk out of the writer's way, `turns`
lets two relays write during a handover, `shares` divides the last of the room among tenants, and `disk` makes and
flushes segments.
"""

from lineage.journal.buffer import journal_status
from lineage.journal.files import JournalError, JournalStatus
from lineage.journal.reader import Frame, JournalReader
from lineage.journal.settings import JournalSettings
from lineage.journal.writer import Journal, Refused

__all__ = [
    "Frame",
    "Journal",
    "JournalError",
    "JournalReader",
    "JournalSettings",
    "JournalStatus",
    "Refused",
    "journal_status",
]
