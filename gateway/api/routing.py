"""Turns a plain function into a route. Its keyword parameters are checked, and described in /openapi.json."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.datastructures import QueryParams

from lineage.model.errors import bad_parameter, nearest
from lineage.model.execution import Json

Handler = TypeVar("Handler", bound=Callable[..., Any])

_MAX_TEXT = 4000


class _AnyPath(PathConvertor):
    regex = "(?s:.*)"  # a question in a node's name may have several lines


register_url_convertor("path", _AnyPath())


def about(description: str, **limits: Any) -> Any:
    """Describes a parameter: `limit: Annotated[int, about("Items a page.", ge=1, le=500)] = 50`."""
    return Field(description=description, **limits)


@dataclass(frozen=True)
class Endpoint:
    path: str
    handler: Callable[..., Any]  # (service, viewer, *, parameters); runs in a thread and returns JSON
    reply: Json  # the JSON Schema of a 200
    problems: Mapping[int, str] = field(default_factory=dict)

    @cached_property
    def parameters(self) -> type[BaseModel]:
        hints = get_type_hints(self.handler, include_extras=True)
        fields: dict[str, Any] = {
            name: (hints[name], ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in inspect.signature(self.handler).parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY
        }
        return create_model("Parameters", __config__=ConfigDict(str_max_length=_MAX_TEXT), **fields)

    def arguments(self, path: Mapping[str, str], query: QueryParams) -> dict[str, Any]:
        """The handler's arguments. An empty value counts as none, as an empty form field would."""
        known = self.parameters.model_fields
        given = {}
        for name, value in [*query.multi_items(), *path.items()]:
            if name not in known:
                # A misspelt filter would silently widen the answer. Unrelated names, such as cache busters, pass.
                if meant := nearest(name, known, cutoff=0.75):
                    raise bad_parameter(name, f"unknown parameter; did you mean {meant}?")
            elif name in given:
                raise bad_parameter(name, "given more than once")
            elif "\0" in value:
                raise bad_parameter(name, "cannot hold a NUL character")
            elif value:
                given[name] = value
        try:
            return dict(self.parameters.model_validate(given))
        except ValidationError as error:
            first = error.errors()[0]
            reason = "required" if first["type"] == "missing" else first["msg"].removeprefix("Value error, ")
            raise bad_parameter(str(first["loc"][0]), reason[:1].lower() + reason[1:]) from None


class Routes(list[Endpoint]):
    """The routes of one module, in the order in which they are tried. Every one needs a token."""

    def get(
        self, path: str, *, reply: Json | None = None, problems: Mapping[int, str] | None = None
    ) -> Callable[[Handler], Handler]:
        """The handler's name is the operation's id, and its docstring the description."""

        def register(handler: Handler) -> Handler:
            self.append(Endpoint(path, handler, reply or {"type": "object"}, problems or {}))
            return handler

        return register
