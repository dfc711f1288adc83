"""A session's settings, as far as they bear on lineage, under the server's rules for SET, RESET and rollback."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from lineage import sqltext
from lineage.model.analysis import SettingChange
from lineage.model.execution import CHANGE_RESULTS

SettingValues = Mapping[str, str | None]  # None: it was set to something that we could not see

LABEL_PREFIX = "lineage."
DECIDE_LINEAGE = frozenset({"role", "search_path", "session_authorization", "session_replication_role"})
_FOLLOWED = DECIDE_LINEAGE | {"application_name", "default_transaction_isolation", "transaction_isolation"}
_FOLLOWED |= {name.lower() for name in CHANGE_RESULTS}
_KEPT_BY_RESET_ALL = ("role", "session_authorization", "transaction_isolation")
_MOST_NAMES = 256
_LONGEST_VALUE = 100_000  # well above any label's own limit, which is applied later and reported
_TRUE = ("t", "true", "y", "yes", "on", "1", "\x01")


class SettingsSnapshot(NamedTuple):
    """What a savepoint restores."""

    session: SettingValues
    current: SettingValues


class SessionSettings:
    """The values that the session has set itself. A setting that is absent has its default.

    The mappings are replaced and never changed, so a snapshot is free, and `is` tells whether anything happened.
    """

    __slots__ = ("committed", "current", "session")

    def __init__(self, committed: SettingValues) -> None:
        self.committed = committed  # what a rollback returns to
        self.session = committed  # what a commit keeps
        self.current = committed  # that, with SET LOCAL on top

    def search_path(self, default: tuple[str, ...]) -> tuple[str, ...]:
        """The path as it was set, with "$user" unexpanded. One that could not be seen gives the default."""
        path = self.current.get("search_path")
        return default if path is None else sqltext.parse_search_path(path)

    def role(self, defaults: SettingValues, login: str | None) -> str | None:
        """The role in effect, as `current_user` gives it. None if it was set to a value that could not be seen."""
        role = self.current.get("role", defaults.get("role", "none"))
        return role if role != "none" else self.current.get("session_authorization", login)

    @property
    def is_search_path_unknown(self) -> bool:
        return self.current.get("search_path", "") is None

    def follow(self, command: sqltext.Command | None, parameters: SettingValues, rows: int) -> None:
        """Follow a statement that succeeded and returned `rows` rows. `parameters` holds its Bind values by number."""
        match command:
            case sqltext.Begin(isolation=str(isolation)):
                self.set("transaction_isolation", isolation, local=True)
            case sqltext.Set(name=name, value=None, local=local):
                self.reset(name, local=local)
            case sqltext.Set(name=name, value=value, local=local):
                self.set(name, value, local=local or name == "transaction_isolation")
            case sqltext.Reset(name=str(name)):
                self.reset(name)
            case sqltext.Reset():
                self.reset_all()
            case sqltext.SetConfig(calls=calls):
                for call in calls:
                    self._set_config(call, parameters, rows)
            case sqltext.Discard(what="all"):
                self.restore(SettingsSnapshot({}, {}))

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
            self.reset("role", local=local)
        self.current = {key: value for key, value in self.current.items() if key != name}
        if not local:
            self.session = {key: value for key, value in self.session.items() if key != name}

    def reset_all(self) -> None:
        for name in {*self.current, *self.session}.difference(_KEPT_BY_RESET_ALL):
            self.reset(name)

    def snapshot(self) -> SettingsSnapshot:
        return SettingsSnapshot(self.session, self.current)

    def restore(self, snapshot: SettingsSnapshot) -> None:
        self.session, self.current = snapshot

    def end_transaction(self, *, keep: bool) -> None:
        self.committed = self.session = self.current = self.session if keep else self.committed

    def _set_config(self, call: sqltext.ConfigCall, parameters: SettingValues, rows: int) -> None:
        """An argument that is an integer stands for that Bind parameter.

        A call that is not certain to run, as in `SELECT set_config(...) FROM t WHERE ...`, did nothing if no row came
        back, and otherwise leaves the setting unknown.
        """
        name = parameters.get(str(call.name)) if isinstance(call.name, int) else call.name
        if name is None or not (call.certain or rows):
            return
        local = call.local
        if type(local) is int:
            local = (parameters.get(str(local)) or "").strip().lower() in _TRUE
        value = call.value
        if isinstance(value, int):
            if parameters.get(str(value), "") is None:  # NULL resets the setting.
                self.reset(name.lower(), local=bool(local))
                return
            value = parameters.get(str(value))
        self.set(name.lower(), value if call.certain and local is not None else None, local=bool(local))


def changes_settings(command: sqltext.Command | None) -> bool:
    return isinstance(command, sqltext.Set | sqltext.Reset | sqltext.SetConfig | sqltext.Discard)


def settings_changed_by(command: sqltext.Command | None) -> list[SettingChange]:
    """Those that decide lineage, for a SET or RESET in a routine."""
    match command:
        case sqltext.Set(name=name, local=local) if name in DECIDE_LINEAGE:
            return [SettingChange(name, local)]
        case sqltext.Reset(name=None):
            return [SettingChange(name, False) for name in sorted(DECIDE_LINEAGE.difference(_KEPT_BY_RESET_ALL))]
        case sqltext.Reset(name=str(name)) if name in DECIDE_LINEAGE:
            return [SettingChange(name, False)]
    return []
