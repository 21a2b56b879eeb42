"""What one object says about its frames that have yet to be named."""

from __future__ import annotations

import re
from functools import partial

import cython

from reperf.objects.code import CodeObject
from reperf.profile.names import Function

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64

_TRAMPOLINE = re.compile(r"sigreturn|sa_restorer|^__restore(_rt)?$")


class ObjectNames:
    """Its frames are numbered from 0 as they are added, and can be asked about a few at a time.

    Frame `n` lies in symbol `symbols[n]`. Its levels are as in `InlineChains`.
    """

    def __init__(self, owner: I32, code: CodeObject, wants_chains: bool, lines: bool) -> None:
        self.owner = owner
        self.code = code
        self.wants_chains = wants_chains
        self.wants_lines = lines
        self.step = 8  # how many frames it asks about at a time, ahead of need
        self.forget_frames()
        self.forget_answers()

    def forget_frames(self) -> None:
        """Their functions are kept for the frames to come."""
        self.offsets = WordList()
        self.shown_offsets = WordList()
        self.is_damaged = False
        self.taken = 0  # how many frames the symbolizer has named
        self.forget_levels()

    def forget_answers(self) -> None:
        self.functions = {-1: Function("", self.owner)}  # by symbol
        self.forget_levels()

    def forget_levels(self) -> None:
        self.strings: list[str] = []
        self.symbols = IntList()
        self.starts = IntList([0])
        self.names = IntList()
        self.files = IntList()
        self.lines = IntList()
        self.discriminators = IntList()

    def unasked(self) -> I64:
        return self.offsets.count - self.symbols.count

    def ask(self, count: I64) -> None:
        """Asks the object about the next `count` frames."""
        first: I64 = self.symbols.count
        offsets: WordList = self.offsets.part(first, first + count)
        symbols: IntList = self.code.symbol_indexes(offsets)
        self.recognise_entries(offsets, self.shown_offsets.part(first, first + count), symbols)
        chains = self.code.inline_chains(offsets, self.wants_lines) if self.wants_chains else None
        self.add_functions(symbols)
        self.symbols.extend(symbols)
        if chains is None:
            self.starts.resize(self.symbols.count + 1, self.names.count)
            return
        starts: IntList = chains.starts
        index: I64
        for index in range(1, starts.count):
            self.starts.append(self.names.count + starts.items[index])
        self.names.extend(chains.names)
        self.files.extend(chains.files)
        self.lines.extend(chains.lines)
        self.discriminators.extend(chains.discriminators)
        self.strings = chains.strings

    def ask_ahead(self, count: I64) -> None:
        """Damage leaves all as if nothing had been asked."""
        if not self.code.try_ahead(partial(self.ask, count)):
            self.is_damaged = True
            self.forget_answers()

    def ask_rest(self) -> None:
        """Damage costs all its frames their lines, however many were asked about before."""
        if self.symbols.count:
            self.ask_ahead(self.unasked())
        if self.unasked():
            self.ask(self.unasked())

    def add_functions(self, symbols: IntList) -> I32:
        """For those of these symbols that have none yet."""
        new = sorted(set(symbols).difference(self.functions))
        make = Function._make
        for symbol, found in zip(new, self.code.symbols(IntList(new)) if new else (), strict=True):
            name, offset, size = found
            self.functions[symbol] = make((name, self.owner, False, offset, size, 0))
        return 0

    def recognise_entries(self, offsets: WordList, shown: WordList, symbols: IntList) -> I32:
        """A "return address" at a function's first byte usually follows a call that never returns.

        But a signal handler returns to the start of a trampoline, and the kernel's chains hold
        entry points and interrupted addresses. No call precedes those.
        """
        returns: IntList = IntList()
        return_offsets: WordList = WordList()
        index: I64
        for index in range(offsets.count):
            if shown.items[index] != offsets.items[index]:
                returns.append(index)
                return_offsets.append(shown.items[index])
        following: IntList = self.code.symbol_indexes(return_offsets) if returns.count else returns
        for index in range(following.count):
            symbol: I32 = following.items[index]
            frame: I32 = returns.items[index]
            if symbol < 0 or symbol == symbols.items[frame]:
                continue
            if self.code.ref.in_kernel or _TRAMPOLINE.search(self.code.symbol(symbol).name):
                symbols.items[frame] = symbol
                offsets.items[frame] = shown.items[frame]
        return 0
