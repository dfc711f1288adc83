"""What passes between the resolver, which meets a call or a trigger, and `routines`, which follows its body."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from lineage.analysis.constants import ANY, Constants
from lineage.analysis.environment import Environment
from lineage.analysis.findings import Findings
from lineage.analysis.values import Field, Value
from lineage.model.catalog import Relation
from lineage.model.lineage import DefinitionKind
from lineage.model.names import TableName
from lineage.model.routines import Routine
from lineage.model.table_logic import Trigger


class Passed(NamedTuple):
    """An argument or a result."""

    value: Value
    constants: Constants = ANY


class TriggerCall(NamedTuple):
    """One firing of a trigger. The words are those of TG_OP, TG_WHEN and TG_LEVEL."""

    name: str  # as `followed` gives it
    table: TableName | None  # None where it may be any of several, and for an event trigger
    operation: str | None  # of an event trigger, the command's tag if it is known
    timing: str
    level: str
    arguments: tuple[str, ...] | None = ()  # None where they are not known
    new: Sequence[Field] | None = None
    old: Sequence[Field] | None = None
    transitions: Mapping[str, Sequence[Field]] = {}  # the columns of each transition table, by its name
    own_name: str | None = None  # TG_NAME


class LoneTrigger(NamedTuple):
    """A trigger that is analysed by itself, with no statement to fire it."""

    relation: Relation
    trigger: Trigger


class LoneDefinition(NamedTuple):
    """Likewise a policy, a rule, a generated column or a default. The last two go by their column's name."""

    relation: Relation
    kind: DefinitionKind
    name: str


Defined = Routine | LoneTrigger | LoneDefinition  # what can be analysed with no statement


class TriggerResult(NamedTuple):
    row: list[Field] | None  # None if it always returns NULL
    may_skip: bool  # It may return NULL.
    assigned: frozenset[str] = frozenset()  # the fields of NEW that it may set by name


class Bodies(Protocol):
    """Each adds what a body reads and writes to `findings`, and a gap for what it cannot follow."""

    def call(
        self, routine: Routine, arguments: Sequence[Passed], environment: Environment, findings: Findings
    ) -> Passed:
        """`arguments` has one for each of the routine's inputs. A procedure gives the row of its outputs."""

    def trigger(
        self, routine: Routine, call: TriggerCall, environment: Environment, findings: Findings
    ) -> TriggerResult: ...

    def block(
        self, language: str, body: str | None, has_literals: bool, environment: Environment, findings: Findings
    ) -> None:
        """The body of a DO."""

    def query(self, texts: Constants, caller: str, environment: Environment, findings: Findings) -> list[Field] | None:
        """The outputs of a query that a function such as `crosstab` is given as a string."""

    def setting(self, names: Constants, stored: Value | None, findings: Findings) -> Value:
        """What routines have put into a setting by `set_config`, with `stored` if that is put into it now."""
