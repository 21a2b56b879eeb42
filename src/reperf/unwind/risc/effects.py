"""What an instruction does to registers and memory, in terms that all the architectures share."""

from reperf.tuples import NamedTuple

# These stand where a register does.
PC, ZERO, UNKNOWN = -1, -2, -3

# An operation is its kind, a register, a base register and an operand.
Operation = tuple[int, int, int, int]
SET, LOAD, STORE = 0, 1, 2  # the operand is an offset from the base
ADD, SUBTRACT = 3, 4  # it is a third register


class Effect(NamedTuple):
    operations: tuple[Operation, ...] = ()
    is_conditional: bool = False  # said only of a branch, and of a change to sp
    calls: bool = False
    returns: bool = False


NOTHING, CALL = Effect(), Effect(calls=True)


def assign(register: int, base: int = UNKNOWN, operand: int = 0, kind: int = SET) -> Effect:
    return Effect(((kind, register, base, operand),))


def branch(target: int, is_conditional: bool = False) -> Effect:
    return Effect(((SET, PC, ZERO, target),), is_conditional)


def jump(register: int, returns: bool = False) -> Effect:
    return Effect(((SET, PC, register, 0),), returns=returns)


def transfer(loads: int, registers: list[int], base: int, at: int, moves: int, size: int) -> Effect:
    """The registers lie one after another from the offset `at`. Then the base moves."""
    kind = LOAD if loads else STORE
    operations = [(kind, each, base, at + size * index) for index, each in enumerate(registers)]
    if moves:
        operations.append((SET, base, base, moves))
    return Effect(tuple(operations))


TRAP = assign(PC, ZERO, -1)  # no code lies there
