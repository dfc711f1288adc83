"""Writes the page's types from the API's schemas, which come from lineage/model. Run `make schemas`."""

import json
from pathlib import Path

from gateway.api.schemas import SCHEMAS

TARGET = Path(__file__).parents[1] / "web" / "src" / "api" / "records.ts"
HEADER = "// `make schemas` writes this file from the classes of lineage/model. docs/api.md describes the members.\n"
NAMES = {"Record": "QueryRecord"}  # TypeScript has a `Record` of its own.
UNUSED = {"Problem", "Status", "Versions"}
SCALARS = {"integer": "number", "number": "number", "string": "string", "boolean": "boolean", "null": "null"}


def type_of(schema):
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return NAMES.get(name, name)
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    if "anyOf" in schema:
        return " | ".join(sorted(map(type_of, schema["anyOf"]), key="null".__eq__))
    if schema.get("type") == "array":
        item = type_of(schema["items"])
        return f"({item})[]" if " | " in item else f"{item}[]"
    if schema.get("type") == "object":
        return f"Record<string, {type_of(schema.get('additionalProperties', {}))}>"
    return SCALARS[schema["type"]] if "type" in schema else "unknown"


def interface(name, schema):
    members = [
        f"  {member}{'' if member in schema['required'] else '?'}: {type_of(each)};\n"
        for member, each in schema["properties"].items()
    ]
    return f"export interface {NAMES.get(name, name)} {{\n{''.join(members)}}}\n"


def source():
    return "\n".join([HEADER, *(interface(name, SCHEMAS[name]) for name in sorted(SCHEMAS.keys() - UNUSED))])


if __name__ == "__main__":
    TARGET.write_text(source())
