"""Chooses, address by address, where an object's unwind rule comes from.

An `offset` is a sampled or interrupted address if `exact`, and otherwise a return address less one.
"""

from __future__ import annotations

import cython

from reperf.dwarf.cfi.exidx import ExidxTable
from reperf.objects import frame_sections
from reperf.objects.code import CodeObject
from reperf.objects.identity import ObjectKind
from reperf.unwind import runtimes
from reperf.unwind.arch import ARM64, I386, X86_64, Architecture, FrameShape
from reperf.unwind.code_analysis import CodeAnalysis
from reperf.unwind.code_reader import CodeReaders, as_numbers
from reperf.unwind.outcome import StopReason
from reperf.unwind.x86 import jumps
from reperf.unwind.x86.guesses import SEARCH_STEPS, Guesses

if not cython.compiled:
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.dwarf.cfi.rules import OFFSET, SIGNAL_FRAME, VAL_EXPRESSION, RuleSet
    from reperf.dwarf.cfi.table import CfiTable
    from reperf.unwind.base import ROOT
    from reperf.unwind.bodies import Bodies
    from reperf.unwind.code_reader import UNREADABLE, CodeReader
    from reperf.unwind.x86.entry import EntrySearch
    from reperf.unwind.x86.realigned import RealignedEpilogue
    from reperf.unwind.x86.rule_check import RuleCheck

# Negative numbers take the place of a rule where there is none. A StopReason `s` is `STOP - s`.
NONE = -1
NOT_CODE = -3
STOP = -4


class ObjectRules:
    """The rules of one object, as numbers in `rule_set`. It serves one thread."""

    def __init__(
        self,
        code: CodeObject,
        arch: Architecture,
        rule_set: RuleSet,
        readers: CodeReaders,
    ) -> None:
        binary = code.binary()
        self.code = code
        self.arch = arch
        self.rule_set = rule_set
        self.reader: CodeReader = readers.of(binary)
        self.code_analysis = CodeAnalysis(code, arch, self.reader)
        self.reads_x86 = binary is not None and arch in (X86_64, I386)
        self.reads_risc = binary is not None and bool(arch.preserved)
        self.is_missing = frame_sections.is_missing(code)
        self.is_go = runtimes.is_go(code)
        self.is_greenlet = runtimes.is_greenlet(code)
        self.go_names: dict[int, str] = {}  # by the start of the FDE
        # Some kernels give the signal trampoline no rule, or one that skips a frame.
        self.signals_first = code.ref.kind is ObjectKind.VDSO
        # Wasmtime gives an epilogue the rule of the body, as some releases of clang do on these.
        self.epilogues_first = arch.has_link_register or (binary is not None and binary.is_wasmtime)
        index = frame_sections.eh_frame(code)
        self.eh_frame = CfiTable(index, rule_set) if index is not None else None
        self.other_tables: tuple[CfiTable | None, ExidxTable | None] | None = None
        self.segment_offset = self.segment_size = self.segment_address = 0
        self.entry_rule = rule_set.add_layout(*arch.entry_shape)
        self.pointer_guess = self.guess(arch.guessed_shape)
        # Without a binary or a jitdump file, every address has the same rule.
        self.is_opaque = binary is None and code.ref.kind is not ObjectKind.JITDUMP
        self.is_data = self.is_opaque and self.code_analysis.is_data(0)
        self.call_values, self.call_masks = as_numbers(arch.calls)
        self.check = RuleCheck(arch, self.reader, rule_set, self.entry_rule)
        self.bodies = Bodies(arch, self.reader, rule_set)
        self.entry_search = EntrySearch(self.reader, arch)
        self.realigned = RealignedEpilogue(arch, self.reader, rule_set)
        self.guesses: Guesses | None = None
        if arch in (X86_64, I386) and not self.is_opaque:
            # A JIT patches its code, so `reader`, which tells calls from junk, reads no jitdump.
            self.guesses = Guesses(code, arch, readers.of(binary or code.jitdump()))
        # The FDE that gave the last rule. It has no rows if none did.
        self.fde_start = self.fde_end = self.fde_rows = 0
        self.fde_table = self.eh_frame

    def rule_at(self, offset: U64, exact: cython.bint) -> I32:
        """The rule, or a negative number."""
        rule: I32 = self.signal_rule(offset, exact) if self.signals_first else NONE
        if rule < 0 and exact and self.epilogues_first:
            rule = self.epilogue_rule(offset)
        self.fde_rows = 0
        if rule < 0:
            rule = self.table_rule(offset, exact)
            if stop := runtimes.GO_STOPS.get(self.go_name(offset)):
                return STOP - stop
            if rule >= 0 and self.is_entering_ocaml(rule, offset):
                return STOP - StopReason.OTHER_STACK
            if rule >= 0 and self.reads_x86 and self.is_jumping(rule, offset, exact):
                return STOP - StopReason.NON_LOCAL_JUMP
            if (
                rule >= 0
                and exact
                and self.reads_x86
                and self.realigned.has_popped_pointer(rule, offset)
            ):
                return self.rule_set.without_expressions(rule)
            if rule >= 0 and exact and self.reads_risc and self.fde_rows and not self.is_go:
                rule = self.checked_risc_rule(rule, offset)
            if self.is_greenlet and runtimes.restores_greenlet(self.code, offset):
                return STOP - StopReason.NON_LOCAL_JUMP
        if rule == NONE and not exact and self.code_analysis.is_data(offset):
            return NOT_CODE
        if rule == NONE:
            rule = self.jit_rule(offset)
        if rule == NONE:
            rule = self.signal_rule(offset, exact)
        if rule == NONE:
            return self.fallback_rule(offset, exact)
        if self.is_overruled(rule, offset, exact):
            return self.guess(self.check.found_shape(rule))
        return rule

    def quick_rule(self, offset: U64, exact: cython.bint) -> I32:
        """What `rule_at` would give, if that can be told without the GIL. Else NONE."""
        if self.is_opaque:
            return NOT_CODE if self.is_data and not exact else self.pointer_guess
        reads_code: cython.bint = self.signals_first or (exact and self.epilogues_first)
        reads_names: cython.bint = self.is_go or self.is_greenlet
        rule: I32 = NONE if reads_code or reads_names else self.quick_table_rule(offset)
        if rule < 0 or self.eh_frame is None:
            return NONE
        if self.reads_x86 and self.check.may_jump(self.eh_frame):
            return NONE
        if self.is_in_doubt(rule, exact):
            if exact and self.check.may_switch_context(offset):
                return NONE
            return rule if self.agrees_with_code(rule, offset, exact) else NONE
        return rule

    def follows_call(self, offset: U64) -> cython.bint:
        """Whether a call instruction ends with this byte. Code that we cannot read may have one."""
        if self.reader.byte(offset) == UNREADABLE:
            return True
        return self.reader.ends_with(offset, self.call_values, self.call_masks)

    def in_segment(self, offset: U64) -> cython.bint:
        return offset >= self.segment_offset and offset - self.segment_offset < self.segment_size

    def enter_segment(self, offset: U64) -> cython.bint:
        if self.in_segment(offset):
            return True
        binary = self.code.binary()
        for load in binary.loads if binary else ():
            if 0 <= offset - load.offset < load.file_size < 1 << 63 and load.address < 1 << 63:
                self.segment_offset = load.offset
                self.segment_size = load.file_size
                self.segment_address = load.address
                return True
        return False

    def table_rule(self, offset: U64, exact: cython.bint) -> I32:
        """`.debug_frame` comes before ARM's table, since it holds in a prologue too."""
        self.fde_rows = 0
        if not self.enter_segment(offset):
            return NONE
        rule: I32 = self.fde_rule(self.eh_frame, offset) if self.eh_frame is not None else NONE
        if rule >= 0:
            return rule
        if self.other_tables is None:
            index, tables = (
                frame_sections.debug_frame(self.code),
                frame_sections.arm_tables(self.code),
            )
            self.other_tables = (
                CfiTable(index, self.rule_set) if index is not None else None,
                ExidxTable(*tables, self.rule_set) if tables else None,
            )
        debug_frame, exidx = self.other_tables
        rule = self.fde_rule(debug_frame, offset) if debug_frame is not None else NONE
        if rule < 0 and self.is_go:
            rule = self.stripped_go_rule(offset)
        if rule >= 0:
            return self.go_rule(rule, offset) if self.is_go else rule
        if exidx is None or self.code_analysis.signal_frame(offset, exact):
            return NONE
        address = offset - self.segment_offset + self.segment_address
        return self.arm_rule(exidx, offset, address) if exact else exidx.rule_at(address)

    def quick_table_rule(self, offset: U64) -> I32:
        """What `table_rule` would give, if that can be told without the GIL. Else NONE."""
        if self.eh_frame is None or not self.in_segment(offset):
            return NONE
        rule: I32 = self.eh_frame.quick_rule(offset - self.segment_offset + self.segment_address)
        if rule < 0 or self.rule_set.flags(rule):
            return NONE
        self.note_fde(self.eh_frame, offset)
        return rule

    def fde_rule(self, table: CfiTable, offset: U64) -> I32:
        """`offset` lies in the current segment."""
        rule: I32 = table.rule_at(offset - self.segment_offset + self.segment_address)
        if rule < 0:
            return rule
        self.note_fde(table, offset)
        self.fde_table = table
        # OCaml's runtime calls its stack switches signal frames, so that gdb will follow them.
        if self.rule_set.flags(rule) and runtimes.is_in_ocaml_runtime(self.code, offset):
            return self.rule_set.without_flags(rule)
        return rule

    def note_fde(self, table: CfiTable, offset: U64) -> I32:
        """The one in which the table has just found the rule for `offset`."""
        address: U64 = offset - self.segment_offset + self.segment_address
        self.fde_start = offset - min(address - table.index.starts.items[table.fde], offset)
        self.fde_end = (offset + (table.index.ends.items[table.fde] - address)) & ALL_BITS
        self.fde_rows = table.row_count()
        return 0

    def is_entering_ocaml(self, rule: I32, offset: U64) -> cython.bint:
        is_switched: cython.bint = self.rule_set.kind(rule) == VAL_EXPRESSION
        return is_switched and runtimes.function_name(self.code, offset) == runtimes.OCAML_ENTRY

    def is_jumping(self, rule: int, offset: int, exact: bool) -> bool:
        """Whether a non-local jump has begun to replace the callers. It follows `table_rule`."""
        rule_set: RuleSet = self.rule_set
        if self.eh_frame is None or self.is_go or rule_set.flags(rule) or not self.fde_rows:
            return False
        if self.fde_rows == 1:
            return exact and jumps.has_switched_context(
                offset, self.arch.word_size, self.reader.read
            )
        table: CfiTable = self.eh_frame
        shift = int(self.segment_address) - int(self.segment_offset)
        if table.quick_rule(offset + shift) != rule:
            return False
        if not self.check.may_jump(table):
            return False
        pointers = self.arch.stack_pointer, self.arch.frame_pointer
        if rule_set.column(rule) not in pointers and rule_set.register_rule(rule, pointers[0]) >= 0:
            return True  # the rules of longjmp and setcontext lead to where they are going
        rows = []
        edx: I32 = 1 if self.arch is X86_64 else 2
        for row in range(table.first_rows.items[table.fde], table.row_ends.items[table.fde]):
            each: I32 = table.rules.items[row]
            saves = min(rule_set.register_rule(each, 0), rule_set.register_rule(each, edx)) >= 0
            start = int(table.row_starts.items[row]) - shift
            rows.append(jumps.RowSummary(start, rule_set.column(each), saves))
        read = self.reader.read
        return offset in jumps.landing(rows, self.fde_end, pointers, read, self.function_size)

    def function_size(self, offset: int) -> int:
        """0 unless an FDE of `.eh_frame` starts at this offset of the current segment."""
        if self.eh_frame is None or offset < 0 or not self.in_segment(offset):
            return 0
        address: U64 = offset - self.segment_offset + self.segment_address
        fde: I64 = self.eh_frame.index.find(address)
        if fde < 0 or self.eh_frame.index.starts.items[fde] != address:
            return 0
        return self.eh_frame.index.ends.items[fde] - address

    def go_name(self, offset: U64) -> str:
        if not self.is_go:
            return ""
        if not self.fde_rows:
            return runtimes.function_name(self.code, offset)
        if self.fde_start not in self.go_names:
            self.go_names[self.fde_start] = runtimes.function_name(self.code, offset)
        return self.go_names[self.fde_start]

    def stripped_go_rule(self, offset: int) -> int:
        """The rule that Go's linker would have put in `.debug_frame`."""
        size = self.code.go_frame_size(offset) if self.arch in (X86_64, I386, ARM64) else None
        if size is None:
            return NONE
        shape = self.arch.entry_shape
        if size and self.arch.has_link_register:
            shape = shape._replace(saved={shape.return_column: -size})
        return self.rule_set.add_layout(*shape._replace(cfa_offset=shape.cfa_offset + size))

    def go_rule(self, rule: I32, offset: U64) -> I32:
        """Go's tables leave out the frame pointer, which lies just below the return address."""
        arch, size = self.arch, self.rule_set.operand(rule)
        has_frame = size > arch.entry_shape.cfa_offset
        if arch not in (X86_64, ARM64) or not has_frame:
            return rule
        column: I32 = self.rule_set.return_column(rule)
        register_rule: I32 = self.rule_set.register_rule(rule, column)
        if (
            register_rule < 0
            or self.rule_set.kind(register_rule) != OFFSET
            or self.rule_set.column(rule) != arch.stack_pointer
            or self.rule_set.register_rule(rule, arch.frame_pointer) >= 0
        ):
            return rule
        slot = self.rule_set.operand(register_rule)
        saved = {column: slot, arch.frame_pointer: slot - arch.word_size}
        is_injected = self.reads_x86 and self.go_name(offset) in runtimes.GO_INJECTED_CALLS
        return self.rule_set.add_layout(arch.stack_pointer, size, column, saved, signal=is_injected)

    def is_in_doubt(self, rule: I32, exact: cython.bint) -> cython.bint:
        """Assembly that lacks `.cfi` directives has one row, however it moves the stack pointer."""
        return self.reads_x86 and self.fde_rows == 1 and (exact or self.check.checks_callers(rule))

    def agrees_with_code(self, rule: I32, offset: U64, exact: cython.bint) -> cython.bint:
        """For a rule of the last FDE."""
        return self.check.agrees_with_code(rule, offset, exact, self.fde_start, self.fde_end)

    def is_overruled(self, rule: I32, offset: U64, exact: cython.bint) -> cython.bint:
        """If so, `check` has found the code's own frame."""
        if not self.is_in_doubt(rule, exact) or self.agrees_with_code(rule, offset, exact):
            return False
        return exact or not self.code.ends_function(offset + 1)

    def guess(self, shape: FrameShape | None) -> int:
        return self.rule_set.add_layout(*shape, guess=True) if shape else NONE

    def arm_rule(self, exidx: ExidxTable, offset: int, address: int) -> int:
        """For an address that may lie in a prologue or an epilogue."""
        if self.code_analysis.is_frameless(offset):
            return self.stub_rule(offset)
        outlook = self.code_analysis.risc.search.ahead(offset, past_calls=False)
        if outlook.shape and not outlook.shape.is_borrowed:
            return self.rule_set.add_layout(*outlook.shape)
        return exidx.rule_at(address, outlook.pending, guess=outlook.pending is None)

    def checked_risc_rule(self, rule: I32, offset: U64) -> I32:
        """For a sampled address, and a rule of the last FDE."""
        rule_set: RuleSet = self.rule_set
        is_usual = rule_set.return_column(rule) == self.arch.entry_shape.return_column
        if self.fde_table is None or not is_usual or rule_set.flags(rule):
            return rule
        table: CfiTable = self.fde_table
        if rule_set.is_outermost(rule) or self.bodies.describes_epilogue(table):
            return rule
        if self.bodies.confirms(rule, offset, self.fde_start, self.fde_end):
            return rule
        first: I32 = table.rules.items[table.first_rows.items[table.fde]]
        fde = range(self.fde_start, self.fde_end)
        shape = self.code_analysis.risc.correction(
            offset, fde, self.fde_rows, first, rule, rule_set
        )
        return rule_set.add_layout(*shape) if shape else rule

    def stub_rule(self, offset: int) -> int:
        """For frameless code. The stub that calls the dynamic loader is the one that may push."""
        shape = self.code_analysis.risc.in_first_stub(offset) if self.reads_risc else None
        return self.rule_set.add_layout(*shape) if shape else self.entry_rule

    def risc_guess(self, offset: int, exact: bool) -> int:
        shape = self.code_analysis.risc.guess(offset, exact)
        return self.rule_set.add_layout(*shape, guess=True, by_code=True) if shape else NONE

    def epilogue_rule(self, offset: int) -> int:
        shape = self.code_analysis.epilogue(offset)
        if shape is None or self.code_analysis.signal_frame(offset, True):
            return NONE
        if self.is_go and runtimes.function_name(self.code, offset) in runtimes.GO_STOPS:
            return NONE
        return self.rule_set.add_layout(*shape)

    def jit_rule(self, offset: int) -> int:
        index = frame_sections.jit_frames(self.code, offset, self.arch.word_size)
        return CfiTable(index, self.rule_set).rule_at(offset) if index is not None else NONE

    def signal_rule(self, offset: int, exact: bool) -> int:
        if shape := self.code_analysis.signal_frame(offset, exact):
            return self.rule_set.add_layout(*shape, signal=True)
        # A trampoline's rule should start a byte early, to cover its address less one. Not all do.
        if not exact and self.eh_frame is not None and self.enter_segment(offset):
            rule = self.eh_frame.rule_at(offset + 1 - self.segment_offset + self.segment_address)
            if rule >= 0 and self.rule_set.flags(rule) & SIGNAL_FRAME:
                return rule
        return NONE

    def fallback_rule(self, offset: int, exact: bool) -> int:
        if self.code_analysis.is_root(offset, exact):
            return STOP - ROOT
        if exact and self.code_analysis.is_frameless(offset):
            return self.stub_rule(offset)
        if exact and self.code_analysis.is_in_clone(offset):  # it is the parent's rule
            return self.entry_rule
        shape = self.arch.guessed_shape
        if self.reads_risc and (rule := self.risc_guess(offset, exact)) >= 0:
            return rule
        if self.guesses and self.reads_x86:
            shape = self.guesses.in_binary(offset, exact)
        elif self.guesses:
            shape = self.guesses.in_jitdump(offset, exact)
        if shape is None:
            return NONE
        if shape == self.arch.guessed_shape:
            return self.pointer_guess
        return self.rule_set.add_layout(*shape, guess=not self.code_analysis.is_plain(offset))

    def second_rule(self, offset: int, exact: bool) -> int:
        """What to try when the first rule leads to no return address. It is always a guess."""
        rule: I32 = self.table_rule(offset, exact)
        if rule < 0:
            is_omitted = self.guesses is not None and not self.guesses.by_pointer(offset)
            return NONE if is_omitted else self.pointer_guess
        if self.reads_risc and not self.is_go:
            return NONE if self.is_complete(rule) else self.risc_guess(offset, exact)
        if not self.reads_x86 or not self.fde_rows:
            return NONE
        # In stripped code, a call that never returns may seem to go on in a leaf that follows it.
        if not exact and self.check.is_framed(rule) and self.is_overruled(rule, offset, exact):
            return self.pointer_guess
        bounds, past_calls = (self.fde_start, self.fde_end), self.check.follows_calls
        shape = self.check.search.shape_at(offset, exact, *bounds, past_calls, SEARCH_STEPS)
        return self.guess(shape)

    def is_complete(self, rule: int) -> bool:
        """Whether a rule of the last FDE is better than any guess, even if it finds no caller."""
        if not self.fde_rows or self.fde_table is None:
            return False
        is_saved = self.rule_set.register_rule(rule, self.rule_set.return_column(rule)) >= 0
        return is_saved and self.bodies.describes_epilogue(self.fde_table)

    def fits_entry(self, offset: int) -> bool:
        """Whether the code from the function's entry builds the frame that its table describes."""
        rule: I32 = self.table_rule(offset, True)
        if rule < 0 or not self.reads_x86 or not self.fde_rows:
            return False
        shape = self.entry_search.shape_at(offset, self.fde_start, self.fde_end)
        cfa = self.rule_set.column(rule), self.rule_set.operand(rule)
        return shape is not None and (shape.cfa_register, shape.cfa_offset) == cfa

    def starts_thread(self, offset: int) -> bool:
        """Whether this is a return address in code that no function has called."""
        self.table_rule(offset, False)
        end = self.fde_end if self.fde_rows else None
        return runtimes.starts_thread(self.code, offset, end)

    def is_function_start(self, offset: int) -> bool:
        if self.table_rule(offset, True) >= 0 and self.fde_rows:
            return self.fde_start == offset
        symbol = self.code.symbol_at(offset)
        return symbol is not None and symbol.offset == offset
