"""The records that the recorder writes itself. Each function raises struct.error on a short one."""

import struct
from collections.abc import Callable, Iterable
from itertools import groupby

from reperf.perfdata.constants import RecordType
from reperf.text import decode_name, printable
from reperf.views.script.record_text import c_hex

_CPU_LIST, _CPU_MASK = 0, 1  # the third kind of CPU map is a range
_UNIT, _SCALE, _NAME, _CPUS = range(4)  # the kinds of update


def tool_details(kind: int, body: bytes, order: str) -> str:
    """What follows its name. `body` is all after the header."""
    return _TEXTS[kind](body, order) if kind in _TEXTS else ""


def _id_index(body: bytes, order: str) -> str:
    (count,) = struct.unpack_from(order + "Q", body)
    entries = (struct.unpack_from(order + "QQqq", body, 8 + 32 * index) for index in range(count))
    lines = ("\n ... id: {}  idx: {}  cpu: {}  tid: {}".format(*entry) for entry in entries)
    return f" nr: {count}{''.join(lines)}"


def _thread_map(body: bytes, order: str) -> str:
    (count,) = struct.unpack_from(order + "Q", body)
    tids = [struct.unpack_from(order + "q", body, 8 + 24 * index)[0] for index in range(count)]
    return f" nr: {count} thread{'s' if count > 1 else ''}: {', '.join(map(str, tids))}"


def _cpus(data: bytes, order: str) -> str:
    kind, count = struct.unpack_from(order + "HH", data)
    if kind == _CPU_LIST:
        return _ranges(struct.unpack_from(f"{order}{count}h", data, 4))
    if kind != _CPU_MASK:
        has_any, first, last = struct.unpack_from(order + "BxHH", data, 2)
        return _ranges([*([-1] if has_any else []), *range(first, last + 1)])
    is_wide = struct.unpack_from(order + "H", data, 4)[0] == 8
    layout, start, bits = ("Q", 10, 64) if is_wide else ("I", 6, 32)
    words = struct.unpack_from(f"{order}{count}{layout}", data, start)
    return _ranges(cpu for cpu in range(bits * count) if (words[cpu // bits] >> (cpu % bits)) & 1)


def _ranges(cpus: Iterable[int]) -> str:
    runs = groupby(enumerate(cpus), lambda pair: pair[1] - pair[0])
    members = ([cpu for _, cpu in run] for _, run in runs)
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in members)


def _event_update(body: bytes, order: str) -> str:
    kind, event_id = struct.unpack_from(order + "QQ", body)
    if kind in (_UNIT, _NAME):
        change = f"{'unit' if kind == _UNIT else 'name'}:  {printable(decode_name(body[16:]))}"
    elif kind == _SCALE:
        change = f"scale: {struct.unpack_from(order + 'd', body, 16)[0]:f}"
    elif kind == _CPUS:
        change = _cpus(body[16:], order)
    else:  # such as one of our notes
        change = "unknown type"
    return f"\n... id:    {event_id}\n... {change}"


def _time_conversion(body: bytes, order: str) -> str:
    names = ("Time Shift", "Time Multiplier", "Time Zero")
    values = struct.unpack_from(order + "3Q", body)
    lines = list(zip(names, values, strict=True))
    if len(body) > 24:
        names_added = ("Time Cycles", "Time Mask", "Cap Time Zero", "Cap Time Short")
        cycles, mask, has_zero, is_short = struct.unpack_from(order + "QQBB", body, 24)
        lines += zip(names_added, (cycles, c_hex(mask), has_zero, is_short), strict=True)
    return "".join(f"\n... {name:15} {value}" for name, value in lines)


_TEXTS: dict[int, Callable[[bytes, str], str]] = {
    RecordType.ID_INDEX: _id_index,
    RecordType.THREAD_MAP: _thread_map,
    RecordType.CPU_MAP: lambda body, order: f": {_cpus(body, order)}",
    RecordType.EVENT_UPDATE: _event_update,
    RecordType.TIME_CONV: _time_conversion,
}
