"""The file between the relays and the recorder: one writer, one reader, and a total order of events."""

from lineage.journal.files import JournalError, JournalStatus, journal_status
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
