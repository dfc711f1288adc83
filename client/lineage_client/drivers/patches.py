"""Replacing a driver's methods in a way that can be undone, and that cannot fail a query."""

from __future__ import annotations

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from lineage_client.contexts import current_comment

ANNOUNCEMENT = "lineage.gateway"  # the parameter that a gateway reports to a PostgreSQL client when it logs in

Method = Callable[..., Any]
IsGateway = Callable[[Any], bool]  # given the object whose method is called
Prefix = Callable[[str, Any], Any]  # given the comment and the SQL
SetAttribute = Callable[[type, str, Any], None]

logger = logging.getLogger("lineage_client")


def prefix_text(comment: str, sql: Any) -> Any:
    """SQL that is empty, or is not text, is left for the driver to refuse in its own words."""
    if isinstance(sql, str) and sql:
        return "".join((comment, sql))  # `+` would let a subclass of str, such as Markup, escape the comment.
    return comment.encode() + sql if isinstance(sql, bytes) and sql else sql


class _Patch(NamedTuple):
    owner: type
    name: str
    original: Method
    replacement: Method
    set_attribute: SetAttribute


class Patches:
    """The changes that were made to one driver."""

    def __init__(self) -> None:
        self._patches: list[_Patch] = []
        self.after_undo: list[Callable[[], None]] = []
        self._active = True
        self._warned = False

    def comment_for(self, sender: Any, is_gateway: IsGateway) -> str:
        """The comment for what `sender` is about to send, or nothing."""
        try:
            comment = current_comment() if self._active else ""
            return comment if comment and is_gateway(sender) else ""
        except Exception as error:
            if not self._warned:
                self._warned = True
                logger.warning("A statement was sent without its labels: %r", error)
            return ""

    def label_argument(
        self,
        owner: type,
        name: str,
        keyword: str,
        is_gateway: IsGateway,
        prefix: Prefix = prefix_text,
        set_attribute: SetAttribute = setattr,
    ) -> None:
        """Label the SQL that a method takes as its first argument, or by the name `keyword`."""
        original = getattr(owner, name)

        def labelled(sender: Any, /, *args: Any, **kwargs: Any) -> Any:
            if comment := self.comment_for(sender, is_gateway):
                if args:
                    args = (prefix(comment, args[0]), *args[1:])
                elif keyword in kwargs:
                    kwargs[keyword] = prefix(comment, kwargs[keyword])
            return original(sender, *args, **kwargs)

        async def labelled_coroutine(sender: Any, /, *args: Any, **kwargs: Any) -> Any:
            return await labelled(sender, *args, **kwargs)

        self.replace(
            owner, name, labelled_coroutine if inspect.iscoroutinefunction(original) else labelled, set_attribute
        )

    def replace(self, owner: type, name: str, replacement: Method, set_attribute: SetAttribute = setattr) -> None:
        original = getattr(owner, name)
        set_attribute(owner, name, functools.wraps(original)(replacement))
        self._patches.append(_Patch(owner, name, original, replacement, set_attribute))

    def undo(self) -> None:
        """A replacement that another library has since wrapped stays where it is, and does nothing."""
        self._active = False
        for patch in reversed(self._patches):
            if vars(patch.owner).get(patch.name) is patch.replacement:
                patch.set_attribute(patch.owner, patch.name, patch.original)
        for step in self.after_undo:
            step()


def once_per_connection(is_gateway: IsGateway) -> IsGateway:
    """From a question about a connection, one about its cursors that asks libpq only once.

    Threads may share a connection, and libpq rewrites its list of parameters during each of their statements.
    """
    known: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()

    def cursor_leads_to_gateway(cursor: Any) -> bool:
        connection = cursor.connection
        if (answer := known.get(connection)) is None:
            answer = known[connection] = not connection.closed and is_gateway(connection)
        return answer

    return cursor_leads_to_gateway
