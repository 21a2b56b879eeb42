"""Which system calls to show, as `trace -e` and its other filters say."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from reperf.errors import UsageError
from reperf.tracing.syscalls.abis import Abi, all_call_names
from reperf.tracing.syscalls.arguments import takes
from reperf.tuples import NamedTuple


class CallChoice(NamedTuple):
    """An empty field keeps everything."""

    names: frozenset[str] | None = None
    excluding: bool = False  # `names` are the calls to leave out
    hidden_pids: frozenset[int] = frozenset()
    by_thread: bool = True  # or else the summary has one table for all

    def keeps(self, call: str) -> bool:
        return self.names is None or (call in self.names) != self.excluding


def choose_calls(words: Sequence[str]) -> CallChoice:
    """Each word is a name, a pattern, or `file`. A `!` before the first leaves them out instead."""
    known = all_call_names()
    names: set[str] = set()
    for word in words:
        pattern = word.strip().removeprefix("!").lower()
        if word.strip().startswith("!") and not words[0].strip().startswith("!"):
            raise UsageError(f"-e {word}: a '!' goes before the whole list")
        if pattern in ("file", "string"):
            found = {name for name in known if takes(Abi("", 8), name, "string")}
        else:
            found = {name for name in known if fnmatchcase(name, pattern)}
        if not found:
            raise UsageError(f"-e: '{pattern}' is neither a system call nor a tracepoint")
        names |= found
    return CallChoice(frozenset(names), words[0].strip().startswith("!"))
