"""The rule for each address that a thread has met, cached by object and offset.

So what is learnt about an address holds in every process, wherever the object is loaded.
"""

from __future__ import annotations

from collections.abc import Callable

import cython

from reperf.objects.code import CodeObject
from reperf.objects.identity import ObjectKind
from reperf.unwind import runtimes
from reperf.unwind.arch import X86_64, Architecture

if not cython.compiled:
    from reperf.base.borrowed import borrowed
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.types import I32, U64
    from reperf.dwarf.cfi.rules import SIGNAL_FRAME, RuleSet
    from reperf.machine.spaces import AddressSpaces
    from reperf.unwind.code_reader import CodeReaders
    from reperf.unwind.object_rules import NONE, NOT_CODE, STOP, ObjectRules

UNMAPPED = 0  # the entry for every address that lies in no code
RARE_LACKS = 16  # a caller that has lacked a frame record so often has none

# An entry's flags. These say what kind of object it lies in.
MISSING = 1  # its binary was not found
ANONYMOUS = 2
IN_CPYTHON = 4
OTHER_WORD_SIZE = 8
PROBE_TRAMPOLINE = 16
# It is no return address: it follows no call, and is no trampoline that we know.
NO_CALL = 32
IN_CLONE = 64  # see CodeAnalysis.is_in_clone
# These are costly and seldom needed, so `examine` finds them.
EXAMINED = 128
DESCRIBES_PROLOGUE = 256  # its FDE has several rows, so its author took care over it
LAST_CALL = 512  # see CodeAnalysis.is_last_call
STARTS_THREAD = 1024
STARTS_FUNCTION = 2048  # of the return address itself
FITS_ENTRY = 4096  # see ObjectRules.fits_entry
MAY_LACK_RECORD = 8192  # it lies in a JIT's memory, which can be read to tell


class RuleCache:
    """Gives each address an entry, which is an index into `rules` and `flags`."""

    def __init__(
        self,
        arch: Architecture,
        rule_set: RuleSet,
        spaces: AddressSpaces,
        open_object: Callable[[int], CodeObject],
        readers: CodeReaders,
    ) -> None:
        self.arch = arch
        self.rule_set = rule_set
        self.spaces = spaces
        self.open_object = open_object
        self.readers = readers
        self.objects: list[ObjectRules | None] = []  # by number
        self.object_flags = IntList()  # -1 until the object is opened
        self.spare_records = IntList()  # how many more callers had a record than lacked one
        self.entries = Interner()
        self.entries.intern(-1, 0)
        pointer = arch.guessed_shape
        self.lacks = IntList()  # by entry: how often a lack of a record was not believed
        self.rules = IntList([rule_set.add_layout(*pointer, guess=True) if pointer else NONE])
        self.second_rules = IntList([NONE])
        self.flags = IntList([NO_CALL | EXAMINED])
        self.round_number = 0
        self.running = Interner()  # of this round: an entry and its address
        self.running_rules = IntList()

    def find(self, space: I32, address: U64, exact: cython.bint) -> I32:
        """`address` is a return address less one, unless it is `exact`."""
        mapping: I32 = self.spaces.find(space, address)
        if not mapping:
            return UNMAPPED
        owner: I32 = self.spaces.objects.items[mapping]
        offset: U64 = self.spaces.offset_of(mapping, address)
        entry: I32 = self.entries.find(2 * owner + exact, offset)
        if entry < 0:
            entry = self.learn(owner, offset, exact)
        return UNMAPPED if self.rules.items[entry] == NOT_CODE else entry

    def offset_of(self, entry: I32) -> U64:
        return self.entries.keys.items[entry]

    def is_exact(self, entry: I32) -> cython.bint:
        return self.entries.owners.items[entry] & 1 != 0

    def owner_of(self, entry: I32) -> I32:
        return self.entries.owners.items[entry] >> 1

    def rules_of(self, entry: I32) -> object:
        """Its ObjectRules, as from `borrowed`. The entry is not UNMAPPED."""
        return borrowed(self.objects, self.owner_of(entry))

    def learn(self, owner: I32, offset: U64, exact: cython.bint) -> I32:
        if owner >= self.object_flags.count or self.object_flags.items[owner] < 0:
            with cython.gil:
                self.open(owner)
        flags: I32 = self.object_flags.items[owner]
        self.add_rule(cython.cast(ObjectRules, borrowed(self.objects, owner)), offset, exact, flags)
        return self.entries.intern(2 * owner + exact, offset)

    def add_rule(self, rules: ObjectRules, offset: U64, exact: cython.bint, flags: I32) -> I32:
        rule: I32 = rules.quick_rule(offset, exact)
        if rule == NONE:
            with cython.gil:
                rule = rules.rule_at(offset, exact)
                if exact and rule == rules.entry_rule and rules.code_analysis.is_in_clone(offset):
                    flags |= IN_CLONE
        needs_call: cython.bint = not exact and rule != NOT_CODE and not self.is_signal_rule(rule)
        # Go gives each goroutine a return address in `runtime.goexit`, which calls nothing.
        if rule < STOP and rules.is_go:
            needs_call = False
        if needs_call and not rules.follows_call(offset):
            with cython.gil:
                trampoline_rule: I32 = rules.signal_rule(offset, False)
            if trampoline_rule == NONE:
                flags |= NO_CALL
            else:
                rule = trampoline_rule
        self.rules.append(rule)
        self.flags.append(flags)
        return 0

    def open(self, owner: I32) -> I32:
        if owner >= self.object_flags.count:
            self.object_flags.resize(owner + 1, -1)
            self.spare_records.resize(owner + 1, 0)
            self.objects += [None] * (owner + 1 - len(self.objects))
        if self.objects[owner] is None:
            code = self.open_object(owner)
            rules = self.objects[owner] = ObjectRules(code, self.arch, self.rule_set, self.readers)
            self.object_flags.items[owner] = self.flags_of_object(code, rules)
        return 0

    def flags_of_object(self, code: CodeObject, rules: ObjectRules) -> int:
        if code.ref.path == "[uprobes]":
            return PROBE_TRAMPOLINE
        if code.ref.kind is ObjectKind.ANONYMOUS:
            can_be_read = self.readers.running_shape and self.arch is X86_64 and code.ref.life
            return ANONYMOUS | MAY_LACK_RECORD if can_be_read else ANONYMOUS
        binary = code.binary()
        if binary is None:
            return MISSING if rules.is_missing else 0
        if binary.bits != 8 * self.arch.word_size:
            return OTHER_WORD_SIZE
        return IN_CPYTHON if runtimes.is_cpython(code) else 0

    def examine(self, entry: I32) -> I32:
        """All of an entry's flags. It also fills its place in `second_rules`."""
        if not self.flags.items[entry] & EXAMINED:
            with cython.gil:
                self.flags.items[entry] |= EXAMINED | self.costly_flags(entry)
        return self.flags.items[entry]

    def costly_flags(self, entry: I32) -> I32:
        rules: ObjectRules = cython.cast(ObjectRules, self.rules_of(entry))
        offset, exact = self.offset_of(entry), self.is_exact(entry)
        self.second_rules.resize(self.rules.count, NONE)
        if rules.is_opaque:
            return 0
        self.second_rules.items[entry] = rules.second_rule(offset, exact)
        flags: I32 = DESCRIBES_PROLOGUE if rules.fde_rows > 1 else 0
        if exact:
            return flags | FITS_ENTRY if flags and rules.fits_entry(offset) else flags
        if rules.code_analysis.is_last_call(offset):
            flags |= LAST_CALL
        if rules.starts_thread(offset):
            flags |= STARTS_THREAD
        if self.flags.items[entry] & NO_CALL and rules.is_function_start(offset + 1):
            flags |= STARTS_FUNCTION
        return flags

    def running_rule(self, entry: I32, address: U64) -> I32:
        """For one that MAY_LACK_RECORD, or NONE. A JIT reuses memory, so a rule lasts a round."""
        if self.round_number != self.readers.round_number:
            self.round_number = self.readers.round_number
            self.running.clear()
            self.running_rules.count = 0
        number: I32 = self.running.intern(entry, address)
        if number == self.running_rules.count:
            with cython.gil:
                self.running_rules.append(self.read_running_rule(entry, address))
        return self.running_rules.items[number]

    def read_running_rule(self, entry: I32, address: U64) -> I32:
        rules: ObjectRules = cython.cast(ObjectRules, self.rules_of(entry))
        life, running_shape = rules.code.ref.life, self.readers.running_shape
        assert life and running_shape
        shape = running_shape(life, address, self.is_exact(entry))
        if shape is None:
            self.trust_pointer(entry)
        return rules.guess(shape)

    def trust_pointer(self, entry: I32) -> I32:
        """Callers are many, so one that shows a record, or nothing, is not asked about again."""
        if not self.is_exact(entry):
            self.flags.items[entry] &= ~MAY_LACK_RECORD
        return 0

    def count_record(self, entry: I32) -> I32:
        """For a caller whose code and frame pointer agree."""
        self.spare_records.items[self.owner_of(entry)] += 1
        return self.trust_pointer(entry)

    def is_rare_lack(self, entry: I32) -> cython.bint:
        """For one in which they do not. A JIT that mostly makes records is rewriting its stack."""
        owner: I32 = self.owner_of(entry)
        self.lacks.resize(self.rules.count, 0)
        if not self.spare_records.items[owner] or self.lacks.items[entry] == RARE_LACKS:
            return False
        self.lacks.items[entry] += 1
        self.spare_records.items[owner] -= 1
        return True

    def is_signal_rule(self, rule: I32) -> cython.bint:
        return rule >= 0 and self.rule_set.flags(rule) & SIGNAL_FRAME != 0
