"""Who a connection's next statement is from, and where its names are looked up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lineage import labels
from lineage.capture import Opened
from lineage.labels import Claims
from lineage.model.execution import StatementContext
from lineage.recording.batch_builder import BatchBuilder
from lineage.recording.postgres import result_settings
from lineage.recording.resolution import Namespace
from lineage.session.settings import LABEL_PREFIX, SessionSettings, SettingValues
from lineage.sqltext import Statement, parse_search_path
from lineage.sqltext.literals import quote_name

_ONE_SNAPSHOT = ("repeatable read", "serializable")  # All statements of such a transaction see the same data.


class SessionDefaults(NamedTuple):
    """What RESET returns to."""

    search_path: tuple[str, ...]
    others: dict[str, str]  # from ALTER ROLE ... SET and the like; the startup parameters come before these


class _Commented(NamedTuple):
    claims: Sequence[Claims]
    context: StatementContext


class Identity:
    """Worked out again only when the session's settings have changed."""

    __slots__ = (
        *("_builder", "_claims", "_commented", "_plain", "_result_settings", "_seen", "_seen_when_ready", "_settings"),
        *("backslash", "defaults", "keeps_snapshot", "namespace", "opened", "reported", "when_ready"),
    )

    backslash: bool  # standard_conforming_strings is off
    keeps_snapshot: bool  # as of the latest `context`
    namespace: Namespace
    _claims: list[Claims]
    _plain: StatementContext  # of a statement without comments
    _commented: _Commented  # of the latest statement with some; the next is often for the same answer
    _result_settings: dict[str, str]
    _seen: SettingValues | None  # the settings from which these were worked out

    def __init__(
        self, builder: BatchBuilder, opened: Opened, settings: SessionSettings, defaults: SessionDefaults
    ) -> None:
        self.opened = opened
        self.defaults = defaults
        self.reported: dict[str, str] = {}  # the settings of which the server tells the client
        self.when_ready: SettingValues = {}  # see `result_settings`
        self._seen_when_ready: SettingValues | None = None
        self._builder = builder
        self._settings = settings
        self.report(opened.reported)
        self._recompute()

    def current_namespace(self) -> Namespace:
        if self._settings.current is not self._seen:
            self._recompute()
        return self.namespace

    def context(self, from_comments: Sequence[Claims]) -> StatementContext:
        if self._settings.current is not self._seen:
            self._recompute()
        if not from_comments:
            return self._plain
        if from_comments != self._commented.claims:
            self._commented = _Commented(from_comments, self._context(from_comments))
        return self._commented.context

    def setting(self, name: str) -> str | None:
        return self._settings.current.get(name, self.opened.parameters.get(name))

    def report(self, values: Mapping[str, str]) -> None:
        self.reported.update(values)
        self.backslash = self.reported.get("standard_conforming_strings") == "off"
        self._seen = None

    def on_ready(self) -> None:
        """The server has now reported whatever the session has set."""
        if (current := self._settings.current) is not self._seen_when_ready:
            self._seen_when_ready, chosen = current, result_settings.chosen(current)
            if chosen != self.when_ready:
                self.when_ready, self._seen = chosen, None

    def _recompute(self) -> None:
        self._seen = current = self._settings.current
        opened, defaults = self.opened, {**self.defaults.others, **self.opened.parameters}
        role = self._settings.role(defaults, opened.user)
        replication_role = current.get("session_replication_role", defaults.get("session_replication_role"))
        self.namespace = Namespace(
            opened.database,
            self._settings.search_path(self.defaults.search_path),
            role or opened.user,
            is_role_known=role is not None,
            replication_role=replication_role and replication_role.lower(),
        )
        isolation = self.setting("transaction_isolation") or self.setting("default_transaction_isolation") or ""
        self.keeps_snapshot = isolation.lower() in _ONE_SNAPSHOT
        application = self.setting("application_name") or opened.reported.get("application_name")
        self._claims = [
            Claims({}, tuple(opened.label_errors), {"application_name": application} if application else {}),
            _from_settings({**opened.parameters, **current}),
        ]
        self._result_settings = result_settings.in_effect(current, self.when_ready, self.reported, opened.reported)
        if not self._settings.is_search_path_unknown:
            self._result_settings["search_path"] = ", ".join(map(quote_name, self.namespace.search_path))
        self._plain = self._context(())
        self._commented = _Commented((), self._plain)

    def _context(self, from_comments: Sequence[Claims]) -> StatementContext:
        opened, claims = self.opened, [*self._claims, *from_comments]
        role = self.namespace.role if self.namespace.is_role_known else None
        return self._builder.context(
            opened.upstream, opened.tenant, opened.user, self.namespace, claims, role, self._result_settings
        )


def session_defaults(builder: BatchBuilder, opened: Opened, at: int) -> SessionDefaults:
    """PostgreSQL reports the search path from version 18 on, and never the role, so the catalog has to tell."""
    others = dict(builder.catalogs.default_settings(opened.upstream, opened.database, opened.user, at))
    path = opened.parameters.get("search_path", opened.reported.get("search_path", others.pop("search_path")))
    return SessionDefaults(parse_search_path(path), others)


def comment_claims(statement: Statement) -> list[Claims]:
    """What a statement's comments claim, weakest first. Those around its message count if it has no labels itself."""
    own = [labels.from_comments(statement.comments)] if statement.comments else []
    if statement.outer_comments and not any(claims.labels or claims.errors for claims in own):
        return [labels.from_comments(statement.outer_comments), *own]
    return own


def context_claims(statement: Statement) -> list[Claims]:
    """The labels of the `context` block in which it was sent. They override every comment, so they go last."""
    return [labels.from_context(statement.context)] if statement.context else []


def _from_settings(values: SettingValues) -> Claims:
    named = {name.removeprefix(LABEL_PREFIX): value for name, value in values.items() if name.startswith(LABEL_PREFIX)}
    claims = labels.from_pairs((name, value) for name, value in named.items() if value)
    unseen = [f"{name[:64]}: set to a value that the gateway could not see" for name in named if named[name] is None]
    return Claims(claims.labels, (*claims.errors, *unseen), claims.client)
