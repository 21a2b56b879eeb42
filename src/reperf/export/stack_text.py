"""Whole stacks as text, from the outermost frame in."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.text_buffer import TextBuffer, TextTable
    from reperf.base.types import I32, I64
    from reperf.profile.stacks import StackTable


class StackText:
    """`texts` holds each frame's text, and `text` holds the current stack's."""

    def __init__(self, table: StackTable, texts: TextTable) -> None:
        self.table = table
        self.texts = texts
        self.text = TextBuffer()
        self.stack = 0
        self.sizes = WordList()  # of the text before each of its frames
        self.inner_frames = IntList()

    def move_to(self, stack: I32) -> I32:
        """The text of the callers that it shares with the last stack stays."""
        old: I32 = self.stack
        self.stack = stack
        self.inner_frames.count = 0
        while stack != old:
            if stack > old:  # a caller is numbered before its callees
                self.inner_frames.append(self.table.frame(stack))
                stack = self.table.caller(stack)
            else:
                self.sizes.count -= 1
                self.text.size = self.sizes.items[self.sizes.count]
                old = self.table.caller(old)
        index: I64
        for index in range(self.inner_frames.count - 1, -1, -1):
            self.sizes.append(self.text.size)
            self.text.add_text(self.texts, self.inner_frames.items[index])
        return 0
