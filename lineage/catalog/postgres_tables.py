"""Read the triggers, rules, keys, policies, defaults and partitions of PostgreSQL's relations.

It takes two steps. The catalog's rows are read without a lock. To print an expression that names columns, PostgreSQL
locks their table, so such texts are UNREAD at first, and are asked for only when no DDL is in the way.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from lineage.model.names import TableName
from lineage.model.table_logic import (
    NO_LOGIC,
    UNREAD,
    Event,
    Firing,
    ForeignKey,
    KeyAction,
    Policy,
    PolicyCommand,
    Rule,
    TableLogic,
    Timing,
    Trigger,
)
from lineage.sqltext import Token, tokens, without_literals

FIRINGS: Mapping[str, Firing] = {"O": "origin", "R": "replica", "A": "always", "D": "disabled"}

# A query with the text of each UNREAD expression of the relations in $1.
EXPRESSIONS = """
SELECT adrelid, 'generated', attname::text, pg_get_expr(adbin, adrelid)
FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
WHERE adrelid = ANY($1::oid[]) AND attgenerated <> ''
UNION ALL SELECT polrelid, 'using', polname::text, pg_get_expr(polqual, polrelid)
FROM pg_policy WHERE polrelid = ANY($1::oid[])
UNION ALL SELECT polrelid, 'check', polname::text, pg_get_expr(polwithcheck, polrelid)
FROM pg_policy WHERE polrelid = ANY($1::oid[])
UNION ALL SELECT ev_class, 'rule', rulename::text, pg_get_ruledef(oid)
FROM pg_rewrite WHERE ev_class = ANY($1::oid[]) AND ev_type <> '1'
UNION ALL SELECT tgrelid, 'trigger', tgname::text, pg_get_triggerdef(oid)
FROM pg_trigger WHERE tgrelid = ANY($1::oid[]) AND tgqual IS NOT NULL
"""


def _columns(relation: str, numbers: str) -> str:
    """SQL for the names of a relation's columns, in the order of an array of their numbers."""
    return f"""ARRAY(SELECT attname::text FROM unnest({numbers}) WITH ORDINALITY AS listed (number, place)
                     JOIN pg_attribute ON (attrelid, attnum) = ({relation}, number) ORDER BY place)"""


def signature_of(function: str) -> str:
    """SQL for an array of the schema, the name and the argument types of the function with this oid.

    It does not read pg_proc, which some servers hide so as to keep their code private.
    """
    return f"""(SELECT object_names || ARRAY(SELECT regexp_replace(unnest(object_args), '^pg_catalog[.]', ''))
                FROM pg_identify_object_as_address('pg_proc'::regclass, {function}, 0) WHERE object_names <> '{{}}')"""


# The tables whose triggers a foreign key's action may fire, which it does as their owner.
_WRITTEN_BY_KEYS = """
SELECT conrelid FROM pg_constraint JOIN pg_trigger ON tgrelid = conrelid AND NOT tgisinternal
WHERE conrelid = ANY($1::oid[]) AND contype = 'f' AND ARRAY[confdeltype, confupdtype]::text[] && '{c,n,d}'
"""

# An expression in a partition key depends on its columns, as a plain key does.
_RELATIONS = f"""
SELECT c.oid AS relation, c.relrowsecurity, c.relforcerowsecurity, c.relispartition,
    CASE WHEN c.relrowsecurity OR c.relkind IN ('v', 'm') OR c.relhasrules OR c.oid IN ({_WRITTEN_BY_KEYS})
        THEN pg_get_userbyid(c.relowner)::text END AS owner,
    EXISTS (SELECT FROM pg_options_to_table(c.reloptions)
            WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END) AS security_invoker,
    CASE WHEN c.relkind = 'p' THEN ARRAY(
        SELECT attname::text FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (objid, objsubid)
        WHERE (classid, objid, refobjid, deptype) = (c.tableoid, c.oid, c.oid, 'i') ORDER BY attnum) END AS key
FROM pg_class c WHERE c.oid = ANY($1::oid[])
  AND (c.relkind IN ('v', 'm', 'p') OR c.relispartition OR c.relrowsecurity OR c.relforcerowsecurity OR c.relhasrules
       OR c.oid IN ({_WRITTEN_BY_KEYS}))
"""

# The triggers of row stamps are ours, and no part of what the user's statement does.
_TRIGGERS = f"""
SELECT tgrelid AS relation, tgname::text, function, tgtype, tgenabled::text, tgargs,
    tgqual IS NOT NULL AS has_condition, tgoldtable::text, tgnewtable::text,
    {_columns("tgrelid", "tgattr::int2[]")} AS columns
FROM pg_trigger, LATERAL {signature_of("tgfoid")} AS signature (function)
WHERE tgrelid = ANY($1::oid[]) AND NOT tgisinternal AND function[1] <> 'lineage_stamps' ORDER BY tgname
"""

_RULES = """
SELECT ev_class AS relation, rulename::text, ev_type::text, is_instead, ev_enabled::text
FROM pg_rewrite WHERE ev_class = ANY($1::oid[]) AND ev_type <> '1' ORDER BY rulename
"""

# A key's actions are triggers, so a key that is not enforced, or whose triggers are disabled, does nothing.
# The copies that partitions have of their parent's keys are left out.
_KEYS = f"""
SELECT confrelid AS relation, conname::text, conrelid, confdeltype::text, confupdtype::text,
    {_columns("conrelid", "conkey")} AS columns, {_columns("confrelid", "confkey")} AS referenced,
    {_columns("conrelid", "ARRAY(SELECT jsonb_array_elements_text(cleared)::int2)")} AS cleared,
    EXISTS (SELECT FROM pg_trigger WHERE tgconstraint = k.oid AND tgrelid = confrelid AND tgenabled IN ('O', 'A'))
        AS acts
FROM pg_constraint k, nullif(to_jsonb(k) -> 'confdelsetcols', 'null') AS cleared  -- a column since PostgreSQL 15
WHERE contype = 'f' AND conparentid = 0 AND confrelid = ANY($1::oid[]) ORDER BY conname, conrelid
"""

_REFERENCES = """
SELECT DISTINCT conrelid AS relation, confrelid FROM pg_constraint
WHERE contype = 'f' AND conparentid = 0 AND conrelid = ANY($1::oid[])
"""

_POLICIES = """
SELECT polrelid AS relation, polname::text, polcmd::text, polpermissive,
    polqual IS NOT NULL AS has_using, polwithcheck IS NOT NULL AS has_check,
    ARRAY(SELECT CASE role WHEN 0 THEN 'public' ELSE pg_get_userbyid(role)::text END FROM unnest(polroles) AS role)
        AS roles
FROM pg_policy WHERE polrelid = ANY($1::oid[]) ORDER BY polname
"""

# A default names no column, so it can be printed without its table, and then takes no lock.
_DEFAULTS = """
SELECT adrelid AS relation, attname::text, attgenerated::text,
    CASE attgenerated WHEN '' THEN pg_get_expr(adbin, 0) END AS expression
FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
WHERE adrelid = ANY($1::oid[]) ORDER BY attnum
"""

# An index depends on the columns in its expressions and in its WHERE, which have no place in `indkey`.
_UNIQUE = f"""
SELECT indrelid AS relation, {_columns("indrelid", "(indkey::int2[])[:indnkeyatts - 1]")} AS columns,
    CASE WHEN indexprs IS NOT NULL OR indpred IS NOT NULL THEN ARRAY(
        SELECT attname::text FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
        WHERE (classid, objid, refobjid) = ('pg_class'::regclass, indexrelid, indrelid) ORDER BY attnum) END AS used
FROM pg_index WHERE indisunique AND indrelid = ANY($1::oid[]) ORDER BY indisprimary DESC, indexrelid
"""

_PARENTS = "SELECT inhrelid AS relation, inhparent FROM pg_inherits WHERE inhrelid = ANY($1::oid[]) ORDER BY inhseqno"
_CHILDREN = "SELECT inhparent AS relation, inhrelid FROM pg_inherits WHERE inhparent = ANY($1::oid[]) ORDER BY 2"

_NAMED = """
SELECT DISTINCT relation, refobjid FROM (
    SELECT polrelid, tableoid, oid FROM pg_policy
    UNION ALL SELECT ev_class, tableoid, oid FROM pg_rewrite WHERE ev_type <> '1'
) AS logic (relation, class, object) JOIN pg_depend ON (classid, objid) = (class, object)
WHERE relation = ANY($1::oid[]) AND refclassid = 'pg_class'::regclass
"""

_QUERIES = (
    _RELATIONS,
    _TRIGGERS,
    _RULES,
    _KEYS,
    _REFERENCES,
    _POLICIES,
    _DEFAULTS,
    _UNIQUE,
    _PARENTS,
    _CHILDREN,
    _NAMED,
)

# The bits of pg_trigger.tgtype.
_FOR_EACH_ROW, _BEFORE, _INSTEAD_OF = 1, 2, 64
_TRIGGER_EVENTS: Mapping[Event, int] = {"insert": 4, "update": 16, "delete": 8, "truncate": 32}
_RULE_EVENTS: Mapping[str, Event] = {"2": "update", "3": "insert", "4": "delete"}
_COMMANDS: Mapping[str, PolicyCommand] = {"*": "all", "r": "select", "a": "insert", "w": "update", "d": "delete"}
_ACTIONS: Mapping[str, KeyAction] = {
    "a": "no_action",
    "r": "restrict",
    "c": "cascade",
    "n": "set_null",
    "d": "set_default",
}


class LogicReading(NamedTuple):
    logic: TableLogic = NO_LOGIC
    in_expressions: tuple[int, ...] = ()  # the oids of the relations that printing its expressions locks
    related: tuple[int, ...] = ()  # of those in `logic.related`


async def read_logic(connection: Any, oids: list[int], names: Mapping[int, TableName]) -> dict[int, LogicReading]:
    """Of those among `oids` that have any. `names` holds every relation that other sessions can see."""
    rows: defaultdict[int, defaultdict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for query in _QUERIES:
        for row in await connection.fetch(query, oids):
            rows[row["relation"]][query].append(row)
    return {oid: _reading(names[oid].database, answers, names) for oid, answers in rows.items()}


def _reading(database: str, answers: Mapping[str, list[Any]], names: Mapping[int, TableName]) -> LogicReading:
    keys = [row for row in answers[_KEYS] if row["conrelid"] in names]
    parents = [row["inhparent"] for row in answers[_PARENTS] if row["inhparent"] in names]
    children = [row["inhrelid"] for row in answers[_CHILDREN] if row["inhrelid"] in names]
    references = [row["confrelid"] for row in answers[_REFERENCES] if row["confrelid"] in names]
    columns = answers[_DEFAULTS]
    logic = TableLogic(
        triggers=tuple(_trigger(row, database) for row in answers[_TRIGGERS]),
        rules=tuple(map(_rule, answers[_RULES])),
        referenced_by=tuple(_key(row, names[row["conrelid"]]) for row in keys),
        references=tuple(sorted(names[oid] for oid in references)),
        generated={row["attname"]: UNREAD for row in columns if row["attgenerated"]},
        virtual=tuple(row["attname"] for row in columns if row["attgenerated"] == "v"),
        defaults={row["attname"]: masked(row["expression"]) for row in columns if not row["attgenerated"]},
        unique_keys=tuple(tuple(row["used"] or row["columns"]) for row in answers[_UNIQUE]),
        policies=tuple(map(_policy, answers[_POLICIES])),
        parents=tuple(names[oid] for oid in parents),
        children=tuple(names[oid] for oid in children),
    )
    for row in answers[_RELATIONS]:
        logic = replace(
            logic,
            row_security=row["relrowsecurity"],
            force_row_security=row["relforcerowsecurity"],
            owner=row["owner"],
            security_invoker=row["security_invoker"],
            is_partition=row["relispartition"],
            partition_key=None if row["key"] is None else tuple(row["key"]),
        )
    in_expressions = tuple(row["refobjid"] for row in answers[_NAMED] if row["refobjid"] in names)
    related = (*parents, *children, *references, *(row["conrelid"] for row in keys))
    return LogicReading(logic, in_expressions, related)


def _trigger(row: Any, database: str) -> Trigger:
    bits = row["tgtype"]
    timing: Timing = "instead_of" if bits & _INSTEAD_OF else "before" if bits & _BEFORE else "after"
    return Trigger(
        row["tgname"],
        TableName(database, *row["function"][:2]),
        timing,
        tuple(event for event, bit in _TRIGGER_EVENTS.items() if bits & bit),
        for_each_row=bool(bits & _FOR_EACH_ROW),
        columns=tuple(row["columns"]),
        when=UNREAD if row["has_condition"] else None,
        arguments=tuple(row["tgargs"].decode(errors="replace").split("\0")[:-1]),
        old_table=row["tgoldtable"],
        new_table=row["tgnewtable"],
        firing=FIRINGS[row["tgenabled"]],
    )


def _rule(row: Any) -> Rule:
    event, firing = _RULE_EVENTS[row["ev_type"]], FIRINGS[row["ev_enabled"]]
    return Rule(row["rulename"], event, row["is_instead"], actions=(UNREAD,), firing=firing)


def _key(row: Any, table: TableName) -> ForeignKey:
    key = ForeignKey(row["conname"], table, tuple(row["columns"]), tuple(row["referenced"]))
    if not row["acts"]:
        return key
    on_delete, on_update = _ACTIONS[row["confdeltype"]], _ACTIONS[row["confupdtype"]]
    return replace(key, on_delete=on_delete, on_update=on_update, cleared_columns=tuple(row["cleared"]))


def _policy(row: Any) -> Policy:
    using, check = UNREAD if row["has_using"] else None, UNREAD if row["has_check"] else None
    return Policy(row["polname"], _COMMANDS[row["polcmd"]], tuple(row["roles"]), using, check, row["polpermissive"])


@lru_cache(maxsize=1024)
def masked(sql: str | None) -> str:
    """PostgreSQL prints nothing for what has been dropped since it was listed."""
    return UNREAD if sql is None else without_literals(sql, "postgres")


def lacks_expressions(logic: TableLogic) -> bool:
    return (
        UNREAD in logic.generated.values()
        or any(trigger.when == UNREAD for trigger in logic.triggers)
        or any(UNREAD in rule.actions for rule in logic.rules)
        or any(UNREAD in (policy.using, policy.check) for policy in logic.policies)
    )


def with_expressions(logic: TableLogic, rows: Iterable[Any]) -> TableLogic:
    """`rows` are those of EXPRESSIONS for this relation."""
    texts = {(kind, name): text for _, kind, name, text in rows if text is not None}

    def filled(kind: str, name: str, expression: str | None) -> str | None:
        return None if expression is None else masked(texts.get((kind, name)))

    return replace(
        logic,
        generated={column: masked(texts.get(("generated", column))) for column in logic.generated},
        triggers=tuple(_with_condition(each, texts.get(("trigger", each.name))) for each in logic.triggers),
        rules=tuple(_with_actions(each, texts.get(("rule", each.name))) for each in logic.rules),
        policies=tuple(
            replace(each, using=filled("using", each.name, each.using), check=filled("check", each.name, each.check))
            for each in logic.policies
        ),
    )


def _with_condition(trigger: Trigger, definition: str | None) -> Trigger:
    """From `CREATE TRIGGER ... WHEN (condition) EXECUTE FUNCTION f()`."""
    if definition is None or (when := _outermost(definition, "when")) is None:
        return trigger
    rest = definition[when.end :]
    execute = _outermost(rest, "execute")
    return replace(trigger, when=masked(rest[: execute.start].strip())) if execute else trigger


def _with_actions(rule: Rule, definition: str | None) -> Rule:
    """From `CREATE RULE ... [WHERE condition] DO [INSTEAD] {NOTHING | action | (action; action;)};`."""
    if definition is None or (do := _outermost(definition, "do")) is None:
        return rule
    where = _outermost(definition[: do.start], "where")
    condition = masked(definition[where.end : do.start].strip()) if where else None
    body = definition[do.end :].strip().removeprefix("INSTEAD").removesuffix(";").strip()
    if body == "NOTHING":
        return replace(rule, condition=condition, actions=())
    ends = [token.start for token in tokens(body, "postgres") if token.key == ";"]
    actions = [body[start + 1 : end] for start, end in zip([0, *ends], ends, strict=False)] or [body]
    return replace(rule, condition=condition, actions=tuple(masked(action.strip()) for action in actions))


def _outermost(sql: str, word: str) -> Token | None:
    """The first place, outside all parentheses, at which a keyword stands."""
    depth = 0
    for token in tokens(sql, "postgres"):
        depth += (token.key == "(") - (token.key == ")")
        if depth == 0 and token.kind == "word" and token.key == word:
            return token
    return None
