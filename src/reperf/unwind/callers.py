"""Takes one step in full: chooses the rule that leads to a real caller, or says why none does."""

from __future__ import annotations

import cython

from reperf.unwind.arch import Architecture, FrameShape
from reperf.unwind.outcome import StopReason

if not cython.compiled:
    from reperf.base.types import ALL_BITS, I32, U64
    from reperf.dwarf.cfi.expression import DONE, FAILED, PAST_STACK_COPY, FrameState
    from reperf.dwarf.cfi.rules import EXPRESSION, GUESS, REGISTER, SIGNAL_FRAME, RuleSet
    from reperf.unwind.base import (
        BINARY_MISSING,
        GUESSED,
        IN_CALL,
        NO_RULE,
        OTHER_STACK,
        RETURN_PROBE,
        ROOT,
        STACK_TOO_SMALL,
    )
    from reperf.unwind.fast_path import GO_ON, Frame
    from reperf.unwind.hotspot import callers_stack_pointer
    from reperf.unwind.object_rules import NONE, STOP
    from reperf.unwind.return_addresses import ReturnAddresses
    from reperf.unwind.rule_cache import (
        ANONYMOUS,
        DESCRIBES_PROLOGUE,
        FITS_ENTRY,
        IN_CLONE,
        IN_CPYTHON,
        LAST_CALL,
        MAY_LACK_RECORD,
        MISSING,
        STARTS_FUNCTION,
        STARTS_THREAD,
        RuleCache,
    )
    from reperf.unwind.stepper import CALL_ALIGNMENT, FARTHEST_FRAME, RECORD_SIZE, Stepper

FOLLOWS_NO_CALL = 3  # one more way for a rule to fail, besides those of an expression
RESULT_COLUMN = 0  # %rax, which is 0 in the child of a clone
RED_ZONE = StopReason.RED_ZONE.value
RED_ZONE_SIZE = 128


class CallerFinder:
    def __init__(
        self, arch: Architecture, frame: Frame, stepper: Stepper, returns: ReturnAddresses
    ) -> None:
        self.frame = frame
        self.stepper = stepper
        self.state: FrameState = stepper.state
        self.returns = returns
        self.cache: RuleCache = returns.cache
        self.rule_set: RuleSet = stepper.rule_set
        self.link_register = arch.entry_shape.return_column if arch.has_link_register else -1
        self.entry_guess = self.rule_set.add_layout(*arch.entry_shape, guess=True)
        self.frame_record_rule = self.rule_for(arch.frame_pointer_shape)
        self.python_trampoline_rule = self.rule_for(arch.python_trampoline_shape)
        self.caller = 0
        self.came_by_pointer = False  # whether the last rule that was taken goes by that register
        self.fiber_start = 0  # at a ROOT, the code that a fiber's first function returns to, or 0

    def rule_for(self, shape: FrameShape | None) -> int:
        return self.rule_set.add_layout(*shape) if shape else NONE

    def step(self, entry: I32, callee: I32) -> I32:
        """Makes `frame` its caller, or returns why the stack ends.

        `entry` is the frame's in the RuleCache, and `callee` that of the frame before, or its own.
        """
        rule: I32 = self.cache.rules.items[entry]
        flags: I32 = self.cache.flags.items[entry]
        failure: I32 = BINARY_MISSING if flags & MISSING else NO_RULE
        self.fiber_start = 0
        if rule < STOP:
            return STOP - rule
        if rule < 0:
            return ROOT if self.cache.examine(entry) & (LAST_CALL | STARTS_THREAD) else failure
        if self.rule_set.is_outermost(rule):
            return ROOT
        if flags & ANONYMOUS:
            stop: I32 = self.cross_python_trampoline(callee)
            if stop != NO_RULE:
                return stop
        if flags & MAY_LACK_RECORD:
            stop = self.follow_running_code(entry, callee)
            if stop != NO_RULE:
                return stop
        if self.rule_set.flags(rule) == GUESS and self.is_called_from_outside():
            rule = self.entry_guess
        self.state.missed = self.frame.stack_pointer
        status: I32 = self.try_rule(rule)
        if status == DONE:
            return self.take(rule, failure)
        if flags & IN_CLONE and self.state.fetch(RESULT_COLUMN) == DONE and not self.state.value:
            return ROOT  # the new thread's stack is empty
        cause: I32 = GO_ON if status == FOLLOWS_NO_CALL else self.why_out_of_reach(rule)
        if cause != GO_ON:
            return self.try_again(entry, rule, status, cause)
        if status == PAST_STACK_COPY and (failure == NO_RULE or self.frame.flags & GUESSED):
            return STACK_TOO_SMALL
        if status == FOLLOWS_NO_CALL and self.returns.why_bad(self.caller) == RETURN_PROBE:
            return RETURN_PROBE
        return self.try_again(entry, rule, status, failure)

    def follow_running_code(self, entry: I32, callee: I32) -> I32:
        """Like `step`, by a JIT's code in its process. NO_RULE leaves it to the frame pointer."""
        rule: I32 = self.cache.running_rule(entry, self.frame.address)
        if rule < 0 or rule == self.cache.rules.items[entry]:
            return NO_RULE
        is_in_call: cython.bint = self.frame.flags & IN_CALL != 0
        status: I32 = self.try_rule(rule)
        if is_in_call and self.rule_set.register_rule(rule, self.stepper.pointer_column) >= 0:
            if not self.has_record() and self.came_by_pointer:
                status = self.try_above_interpreter(rule, callee, status)
            if self.has_record():
                self.cache.count_record(entry)
            elif self.cache.is_rare_lack(entry):
                status = FAILED
        if status == DONE:
            return self.take(rule, NO_RULE)
        self.state.assign(self.stepper.stack_column, self.frame.stack_pointer)
        if status == PAST_STACK_COPY and is_in_call and not self.has_record():
            self.frame.has_frame_pointer = False  # it would lead past the callers that follow
            return STACK_TOO_SMALL
        return NO_RULE

    def has_record(self) -> cython.bint:
        """Whether the frame pointer agrees with the rule that was just tried."""
        return self.stepper.cfa - RECORD_SIZE == self.frame.frame_pointer

    def try_above_interpreter(self, rule: I32, callee: I32, status: I32) -> I32:
        """Tries it again with the true stack pointer, if the callee may be HotSpot's."""
        if not self.cache.flags.items[callee] & ANONYMOUS:
            return status
        pointer: U64 = callers_stack_pointer(self.state, self.frame.stack_pointer)
        self.state.assign(self.stepper.stack_column, pointer)
        return self.try_rule(rule)

    def why_out_of_reach(self, rule: I32) -> I32:
        """The StopReason, if a table's rule has read what no larger copy would hold. Else GO_ON.

        Code that switches stacks keeps the old pointer in memory or in a spare register.
        """
        column: I32 = self.rule_set.column(rule)
        is_usual: cython.bint = column in (self.stepper.stack_column, self.stepper.pointer_column)
        if is_usual or self.rule_set.flags(rule):
            return GO_ON
        saved: I32 = self.rule_set.register_rule(rule, self.stepper.pointer_column)
        if saved >= 0 and self.rule_set.kind(saved) == EXPRESSION:  # realigned, and of any size
            return GO_ON
        missed: U64 = self.state.missed
        pointer: U64 = self.frame.stack_pointer
        if missed < pointer and pointer - missed <= RED_ZONE_SIZE:
            return RED_ZONE
        return (
            OTHER_STACK if max(missed, pointer) - min(missed, pointer) > FARTHEST_FRAME else GO_ON
        )

    def try_rule(self, rule: I32) -> I32:
        """Sets `caller`, unless the rule cannot be applied."""
        status: I32 = self.stepper.find_return_address(rule)
        if status != DONE:
            return status
        self.caller = self.returns.strip(self.stepper.return_address)
        if self.stepper.rule_flags & SIGNAL_FRAME or self.returns.follows_call(self.caller):
            return DONE
        return FOLLOWS_NO_CALL

    def take(self, rule: I32, failure: I32) -> I32:
        """Follows `try_rule`."""
        if self.stepper.step(rule) != DONE:
            return failure
        self.came_by_pointer = self.rule_set.column(rule) == self.stepper.pointer_column
        self.frame.address = self.caller
        self.frame.flags = GUESSED if self.stepper.rule_flags & GUESS else 0
        if not self.stepper.rule_flags & SIGNAL_FRAME:
            self.frame.address -= 1
            self.frame.flags |= IN_CALL
        self.frame.stack_pointer = self.state.registers.items[self.stepper.stack_column]
        self.frame.has_frame_pointer = self.state.fetch(self.stepper.pointer_column) == DONE
        self.frame.frame_pointer = self.state.value
        return GO_ON

    def try_again(self, entry: I32, rule: I32, status: I32, failure: I32) -> I32:
        """The first rule has failed. It may be wrong, or the frame may be the outermost."""
        cfa: U64 = self.stepper.cfa
        word: U64 = self.caller
        is_guess: cython.bint = self.stepper.rule_flags & GUESS != 0
        flags: I32 = self.cache.examine(entry)
        is_sound: cython.bint = self.is_plainly_sound(rule, flags)
        second: I32 = self.cache.second_rules.items[entry] if entry else NONE
        if second >= 0 and second != rule:
            second_status: I32 = self.try_rule(second)
            if second_status == DONE:
                return self.take(second, failure)
            is_sound = second_status == FOLLOWS_NO_CALL and self.stepper.cfa == cfa
        if flags & (LAST_CALL | STARTS_THREAD) and not flags & DESCRIBES_PROLOGUE:
            return ROOT
        if status != FOLLOWS_NO_CALL or is_guess:
            return failure
        # Whoever made the fiber or the thread put this word where a return address would be.
        is_guessed: cython.bint = self.frame.flags & GUESSED != 0
        if is_sound and not word and not is_guessed:
            return ROOT
        planted: I32 = self.cache.examine(self.returns.entry_of(word)) if is_sound else 0
        if planted & (STARTS_FUNCTION | STARTS_THREAD):
            # After a wrong guess, the word may be any pointer to a function.
            if is_guessed and not planted & STARTS_THREAD:
                return failure
            self.fiber_start = word
            return ROOT
        return self.returns.why_bad(word)

    def is_plainly_sound(self, rule: I32, flags: I32) -> cython.bint:
        """Whether to trust a rule that no path to a return confirms or contradicts."""
        saved: I32 = self.rule_set.register_rule(rule, self.rule_set.return_column(rule))
        if saved < 0 or self.rule_set.kind(saved) == REGISTER:
            return True
        # On x86 a sampled function needs the code's word for it: it may be in inline assembly.
        needs_code: cython.bint = self.link_register < 0 and not self.frame.flags & IN_CALL
        return flags & DESCRIBES_PROLOGUE != 0 and (not needs_code or flags & FITS_ENTRY != 0)

    def cross_python_trampoline(self, callee: I32) -> I32:
        """`python -X perf` runs each function through a stub with a frame of two words.

        A stub is known by its neighbours: it is anonymous code between two frames of CPython.
        """
        is_in_call: cython.bint = self.frame.flags & IN_CALL != 0
        if is_in_call and not self.cache.flags.items[callee] & IN_CPYTHON:
            return NO_RULE
        if not is_in_call and self.link_register >= 0:
            return NO_RULE
        rule: I32 = self.python_trampoline_rule
        if self.frame.has_frame_pointer and self.frame.frame_pointer == self.frame.stack_pointer:
            rule = self.frame_record_rule
        elif not is_in_call and self.frame.stack_pointer % CALL_ALIGNMENT:
            rule = self.entry_guess
        status: I32 = self.try_rule(rule) if rule >= 0 else FAILED
        if status == PAST_STACK_COPY and is_in_call:
            return STACK_TOO_SMALL
        if status != DONE:
            return NO_RULE
        caller: I32 = self.returns.entry_of(self.caller)
        if not self.cache.flags.items[caller] & IN_CPYTHON:
            return NO_RULE
        if not is_in_call:  # with no callee, it may be other generated code
            self.stepper.rule_flags |= GUESS
        return self.take(rule, NO_RULE)

    def is_called_from_outside(self) -> cython.bint:
        """Whether the link register names a caller that the frame record does not."""
        if self.frame.flags & IN_CALL or not self.stepper.frame_record_floats:
            return False
        if self.state.fetch(self.link_register) != DONE:
            return False
        caller: U64 = self.returns.strip(self.state.value)
        return self.returns.lies_elsewhere(caller, self.frame.address) and (
            self.state.load((self.frame.frame_pointer + 8) & ALL_BITS, 8) != DONE
            or self.returns.strip(self.state.value) != caller
        )
