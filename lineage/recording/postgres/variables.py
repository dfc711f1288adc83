"""A session's settings, as far as they bear on lineage, under the server's rules for SET, RESET and rollback."""

from __future__ import annotations

from collections.abc import Mapping

from lineage.sqltext import ConfigCall

Values = Mapping[str, str | None]  # None: it was set to something that we could not see
Snapshot = tuple[Values, Values]

LABEL_PREFIX = "lineage."
_FOLLOWED = {
    "application_name",
    "default_transaction_isolation",
    "role",
    "search_path",
    "session_authorization",
    "transaction_isolation",
}
_KEPT_BY_RESET_ALL = ("role", "session_authorization", "transaction_isolation")
_MOST_NAMES = 256
_LONGEST_VALUE = 100_000  # well above any label's own limit, which is applied later and reported
_TRUE = ("t", "true", "y", "yes", "on", "1", "\x01")


class Variables:
    """The mappings are replaced and never changed, so a snapshot is free and `is` tells whether anything happened."""

    __slots__ = ("committed", "current", "session")

    def __init__(self, committed: Values) -> None:
        self.committed = committed  # what a rollback returns to
        self.session = committed  # what a commit keeps
        self.current = committed  # that, with SET LOCAL on top

    def set(self, name: str, value: str | None, *, local: bool) -> None:
        if name == "session_authorization":
            self.set("role", "none", local=local)
        followed = name in _FOLLOWED or (name.startswith(LABEL_PREFIX) and len(self.current) < _MOST_NAMES)
        if followed or name in self.current:
            change = {name: value and value[:_LONGEST_VALUE]}
            self.current = {**self.current, **change}
            self.session = self.session if local else {**self.session, **change}

    def reset(self, name: str, *, local: bool = False) -> None:
        if name == "session_authorization":
            self.set("role", "none", local=local)
        self.current = {key: value for key, value in self.current.items() if key != name}
        if not local:
            self.session = {key: value for key, value in self.session.items() if key != name}

    def reset_all(self) -> None:
        for name in {*self.current, *self.session}.difference(_KEPT_BY_RESET_ALL):
            self.reset(name)

    def set_config(self, call: ConfigCall, parameters: Values, rows: int) -> None:
        """Follow a `set_config` call of a statement that succeeded and returned `rows` rows."""
        name = parameters.get(str(call.name)) if isinstance(call.name, int) else call.name
        if name is None or not (call.certain or rows):
            return
        local = call.local
        if type(local) is int:
            local = (parameters.get(str(local)) or "").strip().lower() in _TRUE
        value = call.value
        if isinstance(value, int):
            if parameters.get(str(value), "") is None:
                self.reset(name.lower(), local=bool(local))
                return
            value = parameters.get(str(value))
        self.set(name.lower(), value if call.certain and local is not None else None, local=bool(local))

    def snapshot(self) -> Snapshot:
        return self.session, self.current

    def restore(self, snapshot: Snapshot) -> None:
        self.session, self.current = snapshot

    def end_transaction(self, *, keep: bool) -> None:
        self.committed = self.session = self.current = self.session if keep else self.committed
