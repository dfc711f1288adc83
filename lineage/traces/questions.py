"""Finds the user's question in the input of a span, and nothing else: no instructions, history, or model output.

No convention says how an agent's input is laid out. It is the framework's own arguments as JSON, such as
`{"messages": [...]}` or `{"args": ["What is revenue?"], "kwargs": {}}`. Where none of the usual layouts fits, there is
no question, and the first call of a model may supply it.
"""

from __future__ import annotations

import re
from typing import Any

import orjson

# The members that may hold the question, or hold what holds it, the surest first.
_HOLDERS = (
    *("user_question", "question", "user_msg", "user_message", "user_prompt", "user_input", "query_str"),
    *("messages", "input", "inputs", "query", "task", "prompt", "message", "kwargs", "args"),
)
_USER_ROLES = ("user", "human")
_STARTS_AS_JSON = re.compile(r'\s*+(?:\{\s*+["\'}]|\[\s*+[\[{"\'\]])')
# What Python's `repr` gives, as in `<app.Bot object at 0x1>` or `Event(step=1)`, but not `SUM(revenue) by year (net)`.
_OBJECT_AS_TEXT = re.compile(r"<[\w.]++ .*>|[A-Z]\w*+\((?:(?:\w++[=(]|\W).*)?\)", re.DOTALL)
_HIDDEN = "__REDACTED__"  # OpenInference's stand-in for an input that it was told to hide
_DEEPEST = 6
_MOST_JSON_VALUES = 200_000


def question_in(value: Any, depth: int = 0) -> str | None:
    """In the input of an agent or a chain."""
    value = _parsed(value)
    if isinstance(value, str):
        return _text(value) if not _OBJECT_AS_TEXT.fullmatch(value) else None
    if depth > _DEEPEST:
        return None
    if _role(value) is not None:
        return question_in_messages([value])
    if isinstance(value, dict):
        if value.get("type") == "tool_call":  # Its arguments are a model's output.
            return None
        return next(filter(None, (question_in(value[key], depth + 1) for key in _HOLDERS if key in value)), None)
    if not isinstance(value, list):
        return None
    if any(_role(item) is not None for item in value):
        return question_in_messages(value)
    return _only_sentence([text for argument in value if (text := question_in(argument, depth + 1))])


def question_in_messages(messages: Any) -> str | None:
    """The last thing that the user said. Earlier messages are the history of a conversation."""
    messages = _parsed(messages)
    if isinstance(messages, list):
        for message in reversed(messages):
            if _role(message) in _USER_ROLES and (text := _message_text(message)):
                return text
    return None


def _only_sentence(arguments: list[str]) -> str | None:
    """Of `answer("u7", "What is revenue?")`, the argument that has several words."""
    sentences = arguments if len(arguments) == 1 else [text for text in arguments if " " in text]
    return sentences[0] if len(sentences) == 1 else None


def _role(message: Any) -> str | None:
    """None for what is no message. LangChain also takes the pair `("user", "...")`."""
    if isinstance(message, list):
        role = message[0] if len(message) == 2 else None
        return role if role in (*_USER_ROLES, "system", "assistant", "ai") else None
    if not isinstance(message, dict):
        return None
    fields = _fields(message)
    role = fields.get("role") or ("content" in fields and (fields.get("type") or message.get("type")))
    return role.lower() if isinstance(role, str) else None


def _fields(message: dict[str, Any]) -> dict[str, Any]:
    """LangChain serialises a message with its fields one level down."""
    inner = message.get("kwargs") or message.get("data")
    return inner if isinstance(inner, dict) and "content" in inner else message


def _message_text(message: Any) -> str | None:
    """Only the parts that are text. Some providers send a tool's result as a part of a user's message."""
    if isinstance(message, list):
        content = message[1]
    else:
        content = next(filter(None, map(_fields(message).get, ("content", "parts", "blocks"))), None)
    parts = _parsed(content) if isinstance(content, str) and content.startswith('[{"') else content
    texts = map(_part_text, parts if isinstance(parts, list) else [parts])
    return _text("\n".join(text for text in texts if isinstance(text, str)))


def _part_text(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    is_text = part.get("type", part.get("block_type", "text")) in ("text", "input_text")
    return part.get("text", part.get("content")) if is_text else None


def _text(text: str) -> str | None:
    return text if text.strip() and text != _HIDDEN else None


def _parsed(value: Any) -> Any:
    """A string that holds JSON, as its value. JSON that an attribute's length limit has cut short is nothing."""
    if not isinstance(value, str):
        return value
    if value.count(",") > _MOST_JSON_VALUES:
        return None
    structured = _STARTS_AS_JSON.match(value)
    try:
        return orjson.loads(value) if structured or value.startswith('"') else value
    except orjson.JSONDecodeError:
        return None if structured else value
