"""Turns a plain function into a route. Its keyword parameters are checked, and described in /openapi.json."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from pydantic import ConfigDict, Field, ValidationError, create_model
from starlette.convertors import PathConvertor, register_url_convertor

from gateway.api import filters
from lineage.model.errors import bad_parameter, nearest
from lineage.model.execution import Json
from lineage.model.filters import DESCRIPTIONS
from lineage.model.record import Record

Handler = TypeVar("Handler", bound=Callable[..., Any])

_MAX_TEXT = 4000
# What a caller may expect to narrow an answer by: a filter of lists, a member of a record, or a parameter of some
# route.
_FILTER_LIKE = {*DESCRIPTIONS, *Record.__struct_fields__, "tenant", "question", "sql", "tags", "traceparent"}
_FILTER_LIKE |= {
    "dataset",
    "node",
    "type",
    "authority",
    "historical",
    "version",
    "depth",
    "direction",
    "limit",
    "cursor",
}


class _AnyPath(PathConvertor):
    regex = "(?s:.*)"  # a question in a node's name may have several lines


register_url_convertor("path", _AnyPath())


def about(description: str, **limits: Any) -> Any:
    """Describes a parameter: `limit: Annotated[int, about("Items a page.", ge=1, le=500)] = 50`."""
    return Field(description=description, **limits)


def refuse_if_meaningful(name: str, known: Collection[str]) -> None:
    """`name` is no parameter here. To ignore a filter would silently widen the answer, but a cache buster may pass."""
    if name.lower() in _FILTER_LIKE and name.lower() not in known:
        raise bad_parameter(name, f"is not supported here; the parameters are: {', '.join(known) or 'none'}")
    if meant := nearest(name, known, cutoff=0.75):
        raise bad_parameter(name, f"unknown parameter; did you mean {meant}?")
    if meant := nearest(name, DESCRIPTIONS, cutoff=0.8):
        raise bad_parameter(name, f"unknown parameter; {meant} is not supported here either")


class Parameters:
    """A handler's keyword parameters. One named `filters` stands for all the filters of a list."""

    def __init__(self, handler: Callable[..., Any]) -> None:
        hints = get_type_hints(handler, include_extras=True)
        fields: dict[str, Any] = {}
        self._has_filters = "filters" in hints
        for name, parameter in inspect.signature(handler).parameters.items():
            if name == "filters":
                fields |= {name: (hint, None) for name, hint in filters.PARAMETERS.items()}
            elif parameter.kind is parameter.KEYWORD_ONLY:
                fields[name] = hints[name], ... if parameter.default is parameter.empty else parameter.default
        self.model = create_model("Parameters", __config__=ConfigDict(str_max_length=_MAX_TEXT), **fields)

    def arguments(self, texts: Iterable[tuple[str, str]]) -> dict[str, Any]:
        """The handler's arguments. An empty value counts as none, as an empty form field would."""
        known = self.model.model_fields
        given = {}
        for name, value in texts:
            if name not in known:
                refuse_if_meaningful(name, known)
            elif name in given:
                raise bad_parameter(name, "given more than once")
            elif "\0" in value:
                raise bad_parameter(name, "cannot hold a NUL character")
            elif value:
                given[name] = value
        arguments = self._validated(given)
        if self._has_filters:
            arguments["filters"] = filters.filters_of({name: arguments.pop(name) for name in filters.PARAMETERS})
        return arguments

    def _validated(self, given: Mapping[str, str]) -> dict[str, Any]:
        try:
            return dict(self.model.model_validate(given))
        except ValidationError as error:
            first = error.errors()[0]
            reason = "required" if first["type"] == "missing" else first["msg"].removeprefix("Value error, ")
            raise bad_parameter(str(first["loc"][0]), reason[:1].lower() + reason[1:]) from None


@dataclass(frozen=True)
class Endpoint:
    path: str
    handler: Callable[..., Any]  # (service, viewer, *, parameters); runs in a thread and returns JSON
    reply: Json  # the JSON Schema of a 200
    problems: Mapping[int, str] = field(default_factory=dict)
    method: str = "GET"
    scope: str | None = None  # that the token must have

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.handler)

    @property
    def has_body(self) -> bool:
        """Whether its parameters are the members of a JSON object."""
        return self.method == "POST"


class Routes(list[Endpoint]):
    """The routes of one module, in the order in which they are tried. Every one needs a token."""

    def add(
        self,
        method: str,
        path: str,
        *,
        reply: Json | None = None,
        problems: Mapping[int, str] | None = None,
        scope: str | None = None,
    ) -> Callable[[Handler], Handler]:
        """The handler's name is the operation's id, and its docstring the description."""

        def register(handler: Handler) -> Handler:
            self.append(Endpoint(path, handler, reply or {"type": "object"}, problems or {}, method, scope))
            return handler

        return register

    def get(
        self, path: str, *, reply: Json | None = None, problems: Mapping[int, str] | None = None
    ) -> Callable[[Handler], Handler]:
        return self.add("GET", path, reply=reply, problems=problems)
