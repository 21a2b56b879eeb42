"""CFI rules, whichever table they come from. Equal rules get the same number.

A rule is what one row of DWARF's table holds: how to find the CFA, and a register rule for each
register that the function has changed.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import cython

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import WordList
    from reperf.base.types import ALL_BITS, I32, I64, LOW_HALF, U64
    from reperf.dwarf.cfi.expression import COLUMNS, Expressions

# The kinds of register rule (DWARF 5, section 6.4.1).
SAME_VALUE = 0
UNDEFINED = 1
OFFSET = 2  # saved at an offset from the CFA
VAL_OFFSET = 3
REGISTER = 4
EXPRESSION = 5
VAL_EXPRESSION = 6

# A rule's flags.
SIGNAL_FRAME = 1  # the caller was interrupted, so its address is not a return address
GUESS = 2  # no table gave it
BY_CODE = 4  # that guess follows the instructions, and not a frame record

NO_REGISTER = 255
OPERAND_BIAS = 0x8000_0000
NOT_LISTED = -2


def column_byte(column: U64) -> U64:
    return column if column < 64 else NO_REGISTER


def pack_rule(kind: I32, column: U64, operand: I64) -> U64:
    """From the top: two bytes for `RuleSet.add`, the kind, the column and a 32-bit operand."""
    if not -OPERAND_BIAS <= operand < OPERAND_BIAS:
        return pack_rule(REGISTER, column, NO_REGISTER)  # which fails when it is applied
    head: U64 = (kind << 8) | column_byte(column)
    return (head << 32) | cython.cast(U64, operand + OPERAND_BIAS)


class Row:
    """A rule while it is being worked out."""

    def __init__(self) -> None:
        self.register_rules = WordList([0] * COLUMNS)
        self.clear()

    def clear(self) -> I32:
        self.register_rules.count = 0  # columns from here on keep their value
        # The RuleSet's number for `register_rules`, kept since most rows change only the CFA.
        self.listed = NOT_LISTED
        self.cfa_register = NO_REGISTER
        self.cfa_offset = 0
        self.cfa_expression = -1
        self.return_column = NO_REGISTER
        self.flags = 0
        return 0

    def put(self, column: U64, kind: I32, operand: I64) -> I32:
        if column < cython.cast(U64, COLUMNS):
            self.listed = NOT_LISTED
            if cython.cast(I64, column) >= self.register_rules.count:
                self.register_rules.resize(column + 1, 0)
            self.register_rules.items[column] = (
                0 if kind == SAME_VALUE else pack_rule(kind, column, operand)
            )
        return 0

    def copy(self, other: Row) -> I32:
        column: I64
        for column in range(other.register_rules.count):
            self.register_rules.items[column] = other.register_rules.items[column]
        self.register_rules.count = other.register_rules.count
        self.listed = other.listed
        self.cfa_register = other.cfa_register
        self.cfa_offset = other.cfa_offset
        self.cfa_expression = other.cfa_expression
        self.return_column = other.return_column
        self.flags = other.flags
        return 0


class RuleSet:
    """Keeps each rule as a linked list: its CFA rule, then its register rules.

    Every item has a number, and a rule's is that of its CFA rule. A CFA rule is VAL_OFFSET from the
    register in its `column`, or VAL_EXPRESSION.
    """

    def __init__(self) -> None:
        self.interner = Interner()
        self.expressions = Expressions()

    def add(self, row: Row) -> I32:
        """The row remembers our numbers, so it must not be added to another rule set."""
        column: I64
        if row.listed == NOT_LISTED:
            row.listed = -1
            for column in range(row.register_rules.count):
                if row.register_rules.items[column]:
                    row.listed = self.interner.intern(row.listed, row.register_rules.items[column])
        cfa_rule: U64 = pack_rule(VAL_OFFSET, row.cfa_register, row.cfa_offset)
        if row.cfa_expression >= 0:
            cfa_rule = pack_rule(VAL_EXPRESSION, NO_REGISTER, row.cfa_expression)
        top_bytes: U64 = (row.flags << 8) | column_byte(row.return_column)
        return self.interner.intern(row.listed, (top_bytes << 48) | cfa_rule)

    def add_layout(
        self,
        cfa_register: int,
        cfa_offset: int,
        return_column: int,
        saved: Mapping[int, int],
        lost: Iterable[int] = (),
        cfa_slot: int | None = None,
        *,
        signal: bool = False,
        guess: bool = False,
        by_code: bool = False,
    ) -> int:
        """A rule whose registers lie at offsets from the CFA, or are `lost`.

        With a `cfa_slot`, the CFA counts from the word at that offset from its register.
        """
        row: Row = Row()
        row.cfa_register = cfa_register
        row.cfa_offset = cfa_offset
        if cfa_slot is not None:
            row.cfa_expression = self.expressions.add_load(cfa_register, cfa_slot, cfa_offset)
        row.return_column = return_column
        if signal:
            row.flags |= SIGNAL_FRAME
        if guess:
            row.flags |= GUESS | BY_CODE if by_code else GUESS
        for column in lost:
            row.put(column, UNDEFINED, 0)
        for column, offset in saved.items():
            row.put(column, OFFSET, offset)
        return self.add(row)

    def without_flags(self, rule: I32) -> I32:
        key: U64 = self.interner.keys.items[rule]
        return self.interner.intern(self.next_register_rule(rule), key & (ALL_BITS >> 8))

    def without_expressions(self, item: I32) -> I32:
        """The registers that an expression would find keep their values."""
        if item < 0:
            return -1
        rest: I32 = self.without_expressions(self.next_register_rule(item))
        if self.kind(item) == EXPRESSION:
            return rest
        return self.interner.intern(rest, self.interner.keys.items[item])

    def next_register_rule(self, item: I32) -> I32:
        """-1 after the last."""
        return self.interner.owners.items[item]

    def kind(self, item: I32) -> I32:
        return (self.interner.keys.items[item] >> 40) & 0xFF

    def column(self, item: I32) -> I32:
        return (self.interner.keys.items[item] >> 32) & 0xFF

    def operand(self, item: I32) -> I64:
        """An offset, a register or the number of an expression."""
        return cython.cast(I64, self.interner.keys.items[item] & LOW_HALF) - OPERAND_BIAS

    def return_column(self, rule: I32) -> I32:
        return (self.interner.keys.items[rule] >> 48) & 0xFF

    def flags(self, rule: I32) -> I32:
        return self.interner.keys.items[rule] >> 56

    def register_rule(self, rule: I32, column: I32) -> I32:
        """-1 if the register keeps its value."""
        item: I32 = self.next_register_rule(rule)
        while item >= 0 and self.column(item) != column:
            item = self.next_register_rule(item)
        return item

    def is_outermost(self, rule: I32) -> cython.bint:
        """Whether the rule says that the frame has no caller."""
        item: I32 = self.register_rule(rule, self.return_column(rule))
        return item >= 0 and self.kind(item) == UNDEFINED
