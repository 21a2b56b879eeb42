"""The name of the file behind each descriptor of each process, as far as it is known."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, LOW_HALF, U64

LIST_HEAD = 1 << 32  # no descriptor is so large


class OpenFiles:
    """A name is any number but 0, which stands for none."""

    def __init__(self) -> None:
        self.entries = Interner()
        self.names = IntList()
        self.times = WordList()  # when each got its name
        self.known_since = 0  # a close of a name that is older may have been lost
        self.untrusted = IntList()  # at a process's head: its descriptors may change unseen
        self.links = IntList()  # to the next entry of the same process; -1 after the last

    def name_of(self, pid: I32, descriptor: U64) -> I32:
        entry: I32 = self.entries.find(pid, descriptor)
        if entry < 0 or self.times.items[entry] < self.known_since:
            return 0
        return self.names.items[entry]

    def set_name(self, pid: I32, descriptor: U64, name: I32, time: U64) -> I32:
        if (name or self.name_of(pid, descriptor)) and self.is_trusted(pid):
            entry: I32 = self.entry_of(pid, descriptor)
            self.names.items[entry] = name
            self.times.items[entry] = time
        return 0

    def is_trusted(self, pid: I32) -> I32:
        head: I32 = self.entries.find(pid, LIST_HEAD)
        return head < 0 or not self.untrusted.items[head]

    def restart(self, pid: I32, is_trusted: cython.bint) -> I32:
        """Forgets all its names. One that is not trusted gets no more."""
        head: I32 = self.entries.find(pid, LIST_HEAD)
        if head >= 0 and self.untrusted.items[head] and not is_trusted:
            return 0
        if head >= 0 or not is_trusted:
            head = self.entry_of(pid, LIST_HEAD)
            self.untrusted.items[head] = not is_trusted
        return self.forget(pid, 0, LOW_HALF)

    def entry_of(self, pid: I32, descriptor: U64) -> I32:
        head: I32 = -1 if descriptor == LIST_HEAD else self.entry_of(pid, LIST_HEAD)
        entry: I32 = self.entries.intern(pid, descriptor)
        if entry == self.names.count:
            self.names.append(0)
            self.times.append(0)
            self.untrusted.append(False)
            self.links.append(self.links.items[head] if head >= 0 else -1)
            if head >= 0:
                self.links.items[head] = entry
        return entry

    def forget(self, pid: I32, first: U64, last: U64) -> I32:
        entry: I32 = self.first_entry(pid)
        while entry >= 0:
            if first <= self.entries.keys.items[entry] <= last:
                self.names.items[entry] = 0
            entry = self.links.items[entry]
        return 0

    def first_entry(self, pid: I32) -> I32:
        head: I32 = self.entries.find(pid, LIST_HEAD)
        return self.links.items[head] if head >= 0 else -1

    def fork(self, parent: I32, child: I32, began: U64) -> None:
        """The child may have missed what another thread opened after the call `began`."""
        self.restart(child, self.is_trusted(parent) != 0)
        entry: I32 = self.first_entry(parent)
        while entry >= 0:
            time: U64 = self.times.items[entry]
            if time < began:
                self.set_name(child, self.entries.keys.items[entry], self.names.items[entry], time)
            entry = self.links.items[entry]
