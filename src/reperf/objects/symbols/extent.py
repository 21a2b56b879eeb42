"""Where a function ends, for one that has neither a size nor an unwind entry."""

from reperf.objects.control_flow import DECODERS

MAX_FOLLOWED_SIZE = 1 << 16


def reached_size(code: bytes, machine: int) -> int | None:
    """How far control reaches from the first byte, with no gap but padding.

    None for an instruction set that we cannot follow.
    """
    decode = DECODERS.get(machine)
    if decode is None:
        return None
    ends: dict[int, int] = {}  # of the instructions that are reached, by their starts
    pending = [0]
    while pending:
        at = pending.pop()
        if 0 <= at < len(code) and at not in ends and (instruction := decode(code, at)):
            ends[at] = at + instruction.size
            if instruction.distance is not None:
                pending.append(at + instruction.distance)
            # After a call that never returns, INT3 fills the gap up to the next function.
            if instruction.falls_through and not instruction.is_int3:
                pending.append(ends[at])
    at = size = 0
    while at < len(code):
        if at in ends:
            at = size = ends[at]
        elif (instruction := decode(code, at)) and instruction.is_padding:
            at += instruction.size
        else:
            break
    return size
