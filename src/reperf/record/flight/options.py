"""When to start another file, and the notations of --switch-output and --max-size."""

import math
import re

from reperf.errors import UsageError
from reperf.kernel.event_names import EventGroup
from reperf.tuples import NamedTuple

_NUMBER = r"([0-9]{1,12}(?:\.[0-9]{1,9})?)"
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}


class SwitchOutput(NamedTuple):
    """SIGUSR2 and `snapshot` always start another file. So does each of these that is set."""

    size: float = math.inf
    seconds: float = math.inf
    wait: int = 0  # nanoseconds
    skips_idle: bool = False  # such a wait counts only if its stack is not that of an idle sleep
    events: tuple[EventGroup, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "SwitchOutput":
        """As in perf, 1M is a size and 1m a time."""
        chosen = cls()
        for word in text.replace(" ", "").split(","):
            if word.lower() in ("", "signal"):
                continue
            kind, _, length = word.lower().partition(":")
            if kind in ("wait", "stall") and (seconds := _seconds(length)):
                chosen = chosen._replace(wait=math.ceil(seconds * 1e9), skips_idle=kind == "stall")
            elif seconds := _seconds(word):
                chosen = chosen._replace(seconds=seconds)
            elif size := _size(word):
                chosen = chosen._replace(size=size)
            else:
                raise UsageError(
                    "--switch-output takes signal, a size such as 10M, a time such as 30s, "
                    f"or a wait such as wait:100ms or stall:100ms; not '{word}'"
                )
        return chosen


class FlightOptions(NamedTuple):
    overwrite: bool = False
    window_size: int | None = None  # for each CPU, with `overwrite`
    switch: SwitchOutput | None = None
    max_files: int = 0  # 0 keeps all
    timestamps: bool = False  # in the names of files
    max_size: float = math.inf  # of one file

    @property
    def is_on(self) -> bool:
        """Whether a file may start later than the recording."""
        return self.overwrite or self.switch is not None


def parse_max_size(text: str) -> int:
    if size := _size(text.strip().upper()):
        return size
    raise UsageError(f"--max-size takes a size such as 500M, not '{text}'")


def _seconds(text: str) -> float:
    parts = re.fullmatch(_NUMBER + "(us|ms|s|m|h|d)", text)
    return float(parts[1]) * _SECONDS[parts[2]] if parts else 0


def _size(text: str) -> int:
    parts = re.fullmatch(_NUMBER + "(?:([KMG])(?:I?B)?|B)", text.upper())
    return int(float(parts[1]) * 1024 ** "BKMG".index(parts[2] or "B")) if parts else 0
