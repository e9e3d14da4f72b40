"""The ways to get one value of a call wrong, derived from its type."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from c_api import CALLBACKS, CONSTANTS, FUNCTIONS, HANDLES, Memory, Slot, Struct, layout
from good_calls import TYPES, World, text

INVALID = frozenset({"INVALID_ARGUMENT"})
NO_HANDLE = frozenset({"INVALID_HANDLE"})
UNSUPPORTED = frozenset({"UNSUPPORTED"})
REFUSED = INVALID | UNSUPPORTED | {"LIMIT", "OUT_OF_MEMORY", "UNAVAILABLE", "NOT_FOUND", "ALREADY_EXISTS"}
ACCEPTED = frozenset({"OK"})
EITHER = REFUSED | ACCEPTED | {"TOO_SMALL"}

#: Numbers for which no value is too large.
UNBOUNDED = re.compile(
    r".*timeout_ns|.*capacity|keep_bytes|max_idle|parties|permits|max_iterations|allowed_backends|memory_limit"
    r"|pool_bytes|max_buffer_bytes|stream_count|batch_queries|task_limit|from_id"
)
#: A call may rightly take for ever with these.
ENDLESS = {"steps", "semaphore_acquire.permits"}
#: The arguments that may be NULL, besides options, launches and user data.
OPTIONAL = {
    "accelerator_get_selection": "length",
    "barrier_wait": "last",
    "buffer_from_dlpack": "array",
    "fence_get_message": "length",
    "graph_apply_laplacian": "states",
    "graph_attend": "states weights neighbour_sums",
    "graph_diffuse": "states report",
    "graph_evaluate": "states",
    "graph_find_hotspots": "states indices energies shares count",
    "graph_get_node_dims": "nodes",
    "graph_get_states": "nodes",
    "graph_route": "states lanes counts",
    "graph_set_states": "nodes",
    "graph_set_weights": "edges",
    "graph_solve": "states",
    "group_get_affinity_summary": "length",
    "group_pin": "chosen",
    "group_push_pin": "chosen",
    "index_add": "ids",
    "index_apply": "first_id version",
    "index_export": "rows",
    "index_save": "version",
    "index_search": "scores ids",
    "index_search_range": "scores ids total",
    "resident_scan": "positions ticket",
    "resident_search": "scores ids ticket",
    "set_log_callback": "callback",
    "stream_wrap_cuda": "cuda_stream",
    "workers_submit": "fence",
    "workers_wait": "failures",
}
WIDTHS = {"F16": 2, "BF16": 2, "I8": 1} | {name: struct.calcsize(code) for name, code in TYPES.items()}
DTYPES = {number: name[6:] for name, number in CONSTANTS.items() if name.startswith("DTYPE_")}


@dataclass(frozen=True)
class Fault:
    what: str
    value: Any
    statuses: frozenset[str]
    #: Whether a refusal must name the value. A change of shape may as well be blamed on another argument.
    named: bool = True


@dataclass
class Strangers:
    """What no good call names."""

    #: On another accelerator.
    live: World
    destroyed: dict[str, int]
    #: Terabytes of zeros that can only be read, or None where memory cannot be capped.
    zeros: int | None


def may_be_null(function: str, slot: Slot) -> bool:
    """The header must say so, here or at a function that it refers to."""
    others = [FUNCTIONS[name][0].doc for name in re.findall(r"`simsheaf_(\w+)`", slot.doc) if name in FUNCTIONS]
    said = re.search("NULL|optional", " ".join([slot.doc, *others]))
    is_field = slot not in FUNCTIONS[function]
    meant = is_field or slot.name in ["options", *OPTIONAL.get(function, "").split()]
    return bool(said and meant) or slot.kind == "launch" or slot.name == "user_data"


def faults(function: str, slot: Slot, value: Any, strangers: Strangers) -> Iterator[Fault]:
    if slot.kind in HANDLES and slot.depth == 1:
        yield from of_handle(function, slot, value, strangers)
    elif slot.depth or slot.kind in CALLBACKS:
        if value is not None:
            optional = may_be_null(function, slot)
            yield Fault("NULL", None, INVALID | ACCEPTED if optional else INVALID, named=not optional)
        if isinstance(value, Struct) and not function.endswith(("_init", "_preset")):
            yield from of_struct(value)
            if value.kind == "array" and slot.const:
                yield from of_array(slot, value, strangers)
        elif slot.kind == "char" and slot.const:
            for what, content in {"empty": b"\0", "long": b"x" * 4000 + b"\0"}.items():
                yield Fault(what, Memory(content), REFUSED | {"IO"}, named=slot.name != "path")
            if slot.name == "path":
                yield Fault("a folder", text(strangers.live.folder), frozenset({"IO"}), named=False)
            else:
                yield Fault("not UTF-8", Memory(b"\xff\xfe\0"), EITHER)
    elif not ENDLESS & {slot.name, f"{function}.{slot.name}"}:
        yield from of_number(slot)


def of_handle(function: str, slot: Slot, value: int | None, strangers: Strangers) -> Iterator[Fault]:
    own = strangers.live.get(slot.kind)
    if value:
        yield Fault("NULL", None, NO_HANDLE | ACCEPTED if may_be_null(function, slot) else NO_HANDLE)
    yield Fault("destroyed", strangers.destroyed[slot.kind], NO_HANDLE)
    for kind in HANDLES:
        if kind != slot.kind:
            yield Fault(f"a {kind}", strangers.live.get(kind), NO_HANDLE)
    for invented in 8, id(slot), 2**64 - 1, own | 0xFF_FFFF, own ^ 1 << 55:
        yield Fault(f"invented as {invented:#x}", invented, NO_HANDLE)


def of_number(slot: Slot) -> Iterator[Fault]:
    if slot.kind in ("float", "double"):
        for number, statuses in (math.nan, INVALID), (math.inf, EITHER), (-math.inf, EITHER), (-2.0, EITHER):
            value = struct.pack(f"<{slot.length}f", *[number] * slot.length) if slot.length > 1 else number
            yield Fault(str(number), value, statuses, named=statuses == INVALID)
        return
    top = 8 * struct.calcsize(slot.code) - 1
    # These overflow when they are multiplied, added to or narrowed. The two greatest values have meanings.
    numbers = [1 << top, (1 << top - 2) + 1, (2 << top) - 8] + ([(1 << 56) + 1] if top == 63 else [])
    for number in numbers:
        yield Fault(hex(number), number, EITHER if UNBOUNDED.fullmatch(slot.name) else REFUSED)
    if slot.name != "timeout_ns":
        yield Fault("0", 0, EITHER, named=False)


def of_struct(value: Struct) -> Iterator[Fault]:
    for size in 0, 4, 12, 1 << 40, 2**64 - 8:
        yield Fault(f"of size {size}", value.but(struct_size=size), INVALID)
    for size in range(8, layout(value.kind).size, 8):
        yield Fault(f"cut to {size} bytes", replace(value, size=size), EITHER | NO_HANDLE, named=False)
    yield Fault("longer, with zeros", replace(value, tail=bytes(16)), ACCEPTED)


def reshaped(value: Struct, **shape: int) -> Struct:
    """With memory that has just the new size."""
    new = value.but(**shape).fields
    dtype = DTYPES[new["dtype"]]
    size = new["rows"] * (-(-new["cols"] // 8) if dtype == "BITS" else new["cols"] * WIDTHS[dtype])
    return value.but(**shape, data=Memory((new["data"].content * 16)[:size]))


def of_array(slot: Slot, value: Struct, strangers: Strangers) -> Iterator[Fault]:
    rows, cols = value.fields["rows"], value.fields["cols"]
    wrong = [{"location": 3}, {"dtype": 1 << 16}, {"offset": 2**64 - 1}, {"offset": 1 << 63}]
    wrong += [{"rows": (1 << 63) + rows}, {"cols": (1 << 63) + cols, "rows": 16}, {"rows": 1 << 32, "cols": 1 << 32}]
    wrong += [{"rows": 3, "row_stride": 1 << 63}, {"rows": 2, "row_stride": 0}]
    for fields in wrong:
        yield Fault(str(fields), value.but(**fields), INVALID)
    in_buffer = value.but(location=CONSTANTS["LOCATION_BUFFER"], data=None)
    yield Fault("in no buffer", in_buffer.but(buffer=None), NO_HANDLE)
    yield Fault("in a destroyed buffer", in_buffer.but(buffer=strangers.destroyed["buffer"]), NO_HANDLE)
    foreign = in_buffer.but(buffer=strangers.live.get("buffer"))
    yield Fault("in another accelerator's buffer", foreign, REFUSED)
    yield Fault("past a buffer's end", foreign.but(offset=64), INVALID)
    if "data" not in value.fields:
        return
    content = value.fields["data"].content
    yield Fault("with no data", value.but(data=None), INVALID)
    yield Fault("on the host, called CUDA's", value.but(location=CONSTANTS["LOCATION_CUDA"]), REFUSED)
    yield Fault(
        "not aligned", value.but(data=Memory(content + b"\0")), EITHER if "must be aligned" in slot.doc else ACCEPTED
    )
    shapes = [{"rows": rows + 1}, {"rows": rows - 1}, {"cols": cols + 1}, {"cols": cols - 1}, {"rows": 0}, {"cols": 0}]
    for shape in [*shapes, *({"dtype": dtype} for dtype in DTYPES)]:
        yield Fault(str(shape), reshaped(value, **shape), EITHER, named=False)


def of_contents(value: Struct, strangers: Strangers) -> Iterator[Fault]:
    """For an array that is an input."""
    code, content = TYPES[DTYPES[value.fields["dtype"]]], value.fields["data"].content
    extremes = {"f": [math.nan, -math.inf, -1, 3e38], "q": [-2, -(2**63), 2**63 - 1, 2**32, 2**31 - 2]}
    for number in extremes.get(code, []):
        packed = struct.pack(f"<{code}", number)
        for what, data in ("first", packed + content[len(packed) :]), ("last", content[: -len(packed)] + packed):
            yield Fault(f"with {number} {what}", value.but(data=Memory(data)), EITHER, named=False)
    if strangers.zeros:
        for shape in {"rows": 1 << 36}, {"cols": 1 << 36}:
            yield Fault(f"really {shape}", value.but(**shape, data=strangers.zeros), REFUSED, named=False)
