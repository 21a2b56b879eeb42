"""Starts and stops events at the times of -D, and on the commands that come through --control."""

import fcntl
import logging
import math
import os
import re
import select
import stat
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import pairwise
from typing import Protocol, Self

from reperf.errors import ReperfError, UsageError
from reperf.kernel.event_names import EventGroup
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import AttrFlag
from reperf.text import printable
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

_ACK = b"ack\n\0"  # perf sends the zero too, and some clients read five bytes
_READ_SIZE = 1 << 16


class Delay(NamedTuple):
    starts_disabled: bool = False
    # The seconds at which events start and stop in turn. A stop at the end also ends the run.
    times: tuple[float, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Delay":
        """Milliseconds, ranges of them such as 10-20,30-40, or -1 to wait for `enable`."""
        text = text.replace(" ", "")
        if text == "-1":
            return cls(True)
        if re.fullmatch(r"\d{1,12}", text, re.ASCII):
            return cls(True, (int(text) / 1000,)) if int(text) else cls()
        if re.fullmatch(r"\d{1,12}-\d{1,12}(,\d{1,12}-\d{1,12})*", text, re.ASCII):
            times = tuple(int(number) / 1000 for number in re.split("[-,]", text))
            if all(earlier < later for earlier, later in pairwise(times)):
                return cls(times[0] > 0, times)
        raise UsageError(
            f"-D takes milliseconds, rising ranges such as 10-20,30-40, or -1; not '{text}'"
        )


class ControlOptions(NamedTuple):
    delay: Delay = Delay()
    channel: str = ""  # fifo:COMMANDS[,ACKS] or fd:COMMANDS[,ACKS]
    attr_text: Callable[[EventAttr], str] = repr  # for `evlist -v`


class Switchable(Protocol):
    """The events of `record` or `stat`."""

    @property
    def groups(self) -> Sequence[EventGroup]: ...

    def switch(self, indexes: Sequence[int], enabled: bool) -> None:
        """Starts or stops those of `groups`."""


class Control:
    """Call `start`, and then `obey` whenever `descriptor` is readable or `seconds_left` pass."""

    def __init__(self, options: ControlOptions) -> None:
        self.descriptor: int | None = None  # None again once the other end has closed it
        self.on_snapshot: Callable[[], None] | None = None
        self._options = options
        self._ack: int | None = None
        self._due: deque[tuple[float, bool]] = deque()
        with ExitStack() as opened:
            if options.channel:
                self.descriptor, self._ack = _open_channel(options.channel, opened)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._opened.close()

    def start(self) -> None:
        """The times of -D count from now."""
        now, delay = time.monotonic(), self._options.delay
        self._due = deque((now + each, index % 2 == 0) for index, each in enumerate(delay.times))
        if delay.starts_disabled:
            log.info("Events disabled")

    def seconds_left(self) -> float:
        return max(self._due[0][0] - time.monotonic(), 0) if self._due else math.inf

    def obey(self, events: Switchable) -> bool:
        """Does all that is due, without waiting. False if the run is to end."""
        while not self.seconds_left():
            _, enabled = self._due.popleft()
            _switch(events, "", enabled)
            if not (enabled or self._due):
                return False
        for line in self._read_lines():
            command, _, argument = line.partition(" ")
            if self._run(command, argument.strip(), events):
                self._acknowledge()
            if command == "stop":
                return False
        return True

    def _read_lines(self) -> list[str]:
        if self.descriptor is None or not _is_ready(self.descriptor, select.POLLIN):
            return []
        try:
            data = os.read(self.descriptor, _READ_SIZE)
        except BlockingIOError:  # another reader was quicker
            return []
        if not data:
            self.descriptor = None
        return [line.strip() for line in re.split("[\n\0]", os.fsdecode(data)) if line.strip()]

    def _run(self, command: str, argument: str, events: Switchable) -> bool:
        """Whether it is a command."""
        if command in ("enable", "disable"):
            _switch(events, argument, command == "enable")
        elif command == "evlist":
            with suppress(OSError):
                for line in self._event_lines(events.groups, argument):
                    print(printable(line), file=sys.stderr)
        elif command == "snapshot":
            if self.on_snapshot:
                self.on_snapshot()
        elif command not in ("ping", "stop"):
            commands = "enable, disable, evlist, ping, snapshot and stop"
            log.warning("--control has no command '%.40s'; it takes %s", command, commands)
            return False
        return True

    def _event_lines(self, groups: Sequence[EventGroup], flag: str) -> Iterator[str]:
        for group in groups:
            if flag == "-g" and group.events[1:]:
                yield f"{group.name}{{{','.join(event.name for event in group.events)}}}"
                continue
            for event in group.events:
                if flag == "-v":
                    yield f"{event.name}: {self._options.attr_text(event.attr)}"
                elif flag == "-F":
                    unit = "freq" if AttrFlag.FREQ in event.attr.flags else "period"
                    yield f"{event.name}: sample_{unit}={event.attr.sample_period}"
                else:
                    yield event.name

    def _acknowledge(self) -> None:
        """A client that reads no answers must not hold up the run."""
        if self._ack is not None and _is_ready(self._ack, select.POLLOUT):
            with suppress(BrokenPipeError, BlockingIOError):
                os.write(self._ack, _ACK)


def _switch(events: Switchable, name: str, enabled: bool) -> None:
    """With no name, all of them. An event takes its whole group along."""
    indexes = [index for index, each in enumerate(events.groups) if not name or _has(each, name)]
    if name and not indexes:
        log.warning("--control: no event is named '%.80s'; 'evlist' lists them", name)
        return
    events.switch(indexes, enabled)
    log.info("%s %s", f"Event {name}" if name else "Events", "enabled" if enabled else "disabled")


def _has(group: EventGroup, name: str) -> bool:
    """An ordinary user's events gain a :u that their client does not know of."""
    return any(event.name in (name, f"{name}:u") for event in group.events)


def _is_ready(descriptor: int, condition: int) -> bool:
    poller = select.poll()
    poller.register(descriptor, condition)
    return bool(poller.poll(0))


def _open_channel(channel: str, opened: ExitStack) -> tuple[int, int | None]:
    """The descriptors for commands and for answers."""
    if numbers := re.fullmatch(r"fd:(\d{1,9})(?:,(\d{1,9}))?", channel, re.ASCII):
        ack = _given_descriptor(int(numbers[2]), os.O_RDONLY) if numbers[2] else None
        return _given_descriptor(int(numbers[1]), os.O_WRONLY), ack
    if paths := re.fullmatch(r"fifo:([^,]+)(?:,(.*))?", channel):
        commands = _open_fifo(paths[1], opened)
        return commands, _open_fifo(paths[2], opened) if paths[2] else None
    raise UsageError(f"--control takes fifo:COMMANDS[,ACKS] or fd:COMMANDS[,ACKS], not '{channel}'")


def _given_descriptor(number: int, wrong_mode: int) -> int:
    with suppress(OSError):
        # One that closes on exec is our own, and did not come from whoever started us.
        is_given = os.get_inheritable(number)
        if is_given and fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE != wrong_mode:
            return number
    use = "reading" if wrong_mode == os.O_WRONLY else "writing"
    raise ReperfError(f"--control: descriptor {number} is not open for {use}")


def _open_fifo(path: str, opened: ExitStack) -> int:
    """For both reading and writing, so that clients may come and go."""
    if not stat.S_ISFIFO(os.stat(path).st_mode):
        raise ReperfError(f"{path}: --control needs a FIFO; make one with mkfifo")
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    opened.callback(os.close, descriptor)
    return descriptor
