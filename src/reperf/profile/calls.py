"""What flame graphs and exports call each level of a stack."""

from collections.abc import Callable, Hashable, Sequence
from enum import IntEnum

from reperf.base.lists import IntList
from reperf.objects.identity import ObjectRef
from reperf.profile.model import Profile
from reperf.profile.names import Function
from reperf.text import printable
from reperf.tuples import NamedTuple
from reperf.unwind.outcome import StopReason


class CallKind(IntEnum):
    USER = 0
    KERNEL = 1
    INLINED = 2
    NAMELESS = 3
    CUT = 4  # stands in for the callers that unwinding did not reach
    PROCESS = 5


class Call(NamedTuple):
    """Its texts are printable."""

    name: str
    object: str
    kind: CallKind


ROOT_CALL = Call("all", "", CallKind.PROCESS)
# Looking a member of an enum up is slow, and a profile has many thousands of calls.
_USER, _KERNEL = CallKind.USER, CallKind.KERNEL
_INLINED, _NAMELESS = CallKind.INLINED, CallKind.NAMELESS


def function_call(profile: Profile, function: Function) -> Call:
    return call_in(profile.objects[function.object], function)


def function_calls(profile: Profile) -> list[Call]:
    """The call of each of its functions."""
    owners = [(printable(ref.name), ref.in_kernel) for ref in profile.objects]
    return [_call(function, *owners[function.object]) for function in profile.names.functions]


def call_in(ref: ObjectRef, function: Function) -> Call:
    return _call(function, printable(ref.name), ref.in_kernel)


def _call(function: Function, owner: str, in_kernel: bool) -> Call:
    """Nameless code is `[libz.so.1+0x1a20]` if its function has bounds, or else `[libz.so.1]`."""
    name = printable(function.name)
    if function.inlined:
        return Call(name, owner, _INLINED)
    is_named = name not in ("", nameless_code(owner))
    if not name and function.size:
        name = f"[{owner.strip('[]')}+{function.offset:#x}]"
    elif not name:
        name = nameless_code(owner)
    return Call(name, owner, _KERNEL if in_kernel else _USER if is_named else _NAMELESS)


def nameless_code(owner: str) -> str:
    return owner if owner.startswith("[") else f"[{owner}]"


def by_name(call: Call) -> Hashable:
    return call.name


def by_name_and_object(call: Call) -> Hashable:
    return call.name, call.object


class Calls:
    """Numbers calls. Those of one `identity` share a number, which the first of them describes."""

    def __init__(self, identity: Callable[[Call], Hashable] = tuple) -> None:
        self.items: list[Call] = []
        self._identity = identity
        self._numbers: dict[Hashable, int] = {}

    def number(self, call: Call) -> int:
        number = self._numbers.setdefault(self._identity(call), len(self.items))
        if number == len(self.items):
            self.items.append(call)
        return number

    def of_levels(self, profile: Profile) -> IntList:
        """The call of each level of `profile.names`."""
        numbers = IntList(map(self.number, function_calls(profile)))
        return numbers.picked(profile.names.level_functions)

    def of_stops(self) -> IntList:
        """For each StopReason, the call that heads a stack which ended so, or -1."""
        return IntList(
            self.number(Call(f"[cut: {stop.label}]", "", CallKind.CUT)) if stop.is_early else -1
            for stop in StopReason
        )


def calls_by_name(profiles: Sequence[Profile]) -> Calls:
    """For builds that may differ. A function is inlined only if it has no symbol in any of them.

    A call has no object if one profile has its name in several.
    """
    calls = Calls(by_name)
    for inlined in (False, True):
        for profile in profiles:
            objects: dict[int, str] = {}
            for function in profile.names.functions:
                if function.inlined == inlined:
                    call = function_call(profile, function)
                    number = calls.number(call)
                    if objects.setdefault(number, call.object) != call.object:
                        calls.items[number] = calls.items[number]._replace(object="")
    return calls
