"""What a supervisor and its children tell each other.

After a handover the children are of a later release than the supervisor, which therefore never looks into their
settings. So these are a lasting format: add fields with defaults, and never change one.
"""

from __future__ import annotations

import msgspec

Address = tuple[str, int]

API = "the API"


def purpose_of(upstream: str) -> str:
    """What an address is for. It names the address in a plan, and in errors."""
    return f"the upstream {upstream}"


class Plan(msgspec.Struct, frozen=True):
    """All that a supervisor needs to know of a configuration."""

    release: str
    settings: bytes  # pickled
    processes: list[str]  # modules of this package, in the order in which they stop
    addresses: dict[str, dict[str, Address]]  # to listen on: by process, and then by what each is for
    servers: dict[str, list[Address]]  # by upstream
    fixed: dict[str, str]  # the settings that only a restart can change
    stop_seconds: dict[str, float]  # by process: how long it may take over its last work
    warnings: list[str] = []


class Source(msgspec.Struct, frozen=True):
    """Where the settings come from, besides the environment."""

    file: str | None
    flags: dict[str, str | None]


class Start(msgspec.Struct, frozen=True, tag=True):
    """The first message to a child."""

    plan: Plan
    source: Source
    sockets: dict[str, list[int]] = {}  # its listening descriptors, by what each is for
    buffered: bool = False  # the journal is written to its buffer
    number: int = 0  # of a relay
    joins: bool = False  # of a relay: another one is writing the journal
    reloads: bool = False  # of a planner: the relay will stay


class State(msgspec.Struct, frozen=True, tag=True):
    """What the supervisor tells a child, whenever it changes."""

    up: dict[str, bool] = {}  # by process
    restarts: dict[str, int] = {}
    on_duty: bool = False  # the child may begin its work: it has no predecessor that is still at it
    may_accept: bool = False  # clients may be accepted: the catalogs are read, or the wait for them is over
    ready: bool = False  # every listener accepts
    stalled: bool = False  # the relay has not been heard from
    sharing: int = 0  # not 0 while several relays write the journal, and another number each time
    draining: int = 0  # relays that are finishing their sessions
    ended_relays: list[int] = []  # the numbers of the latest that ended while another ran
    servers: dict[str, list[Address]] = {}  # by upstream: those of every relay that runs
    figures: dict[str, float] = {}  # see `gateway.figures`


class Reload(msgspec.Struct, frozen=True, tag=True):
    """To the relay: take the certificates and tenants of this plan."""

    plan: Plan


class Retire(msgspec.Struct, frozen=True, tag=True):
    """To a relay or the API: a successor has the ports. Serve the clients that you have, and exit."""


class Stop(msgspec.Struct, frozen=True, tag=True):
    """Finish your work and exit."""


class Prepared(msgspec.Struct, frozen=True, tag=True):
    """The child has checked all that it can without disturbing its predecessor. A planner brings its plan."""

    plan: Plan | None = None


class Ready(msgspec.Struct, frozen=True, tag=True):
    """The child is at work."""


class Heartbeat(msgspec.Struct, frozen=True, tag=True):
    """From a relay's event loop."""

    sharing: int = 0  # the `State.sharing` that it has carried out
    counters: dict[str, float] = {}
    gauges: dict[str, float] = {}


class Failed(msgspec.Struct, frozen=True, tag=True):
    """Just before a child exits: a fault that the operator can mend, such as a wrong setting."""

    reason: str


Order = Start | State | Reload | Retire | Stop
Report = Prepared | Ready | Heartbeat | Failed

encode = msgspec.msgpack.encode
decode_order = msgspec.msgpack.Decoder(Order).decode
decode_report = msgspec.msgpack.Decoder(Report).decode
