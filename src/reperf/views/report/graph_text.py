"""A call tree as perf's graph or fractal."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from math import ceil

import cython

from reperf.report.table import TreeNode
from reperf.views.report.tree_style import CONTINUED, TreeStyle, shown_calls

if not cython.compiled:
    from reperf.base.types import I32, I64, U64

MARGIN = " " * 12
GAP = " " * 10
LONGEST_PREFIX = len(MARGIN) + 128 * len(f"|{GAP}")
PARTS_AT_ONCE = 32
MOST_AMOUNTS = 1 << 14


class GraphText:
    """For the trees of one table, one at a time."""

    def __init__(self, total: int, style: TreeStyle, has_caller_rows: bool) -> None:
        self.has_caller_rows = has_caller_rows
        self.total = total
        self.style = style
        self.relative = style.shape == "fractal"
        self.counts = style.value == "count"
        self.print_limit = min(style.print_limit, sys.maxsize)
        self.min_period = style.min_period(total)
        self.amounts: dict[tuple[int, int, int], str] = {}  # most nodes share a few
        # What is left to print, last first: some lines, then perhaps a node's children, with their
        # prefix and the calls that they have room for. Trees can be deeper than Python's stack.
        self.pending: list[tuple[str, TreeNode | None, str, int]] = []

    def lines(self, root: TreeNode, row_period: int, room: I64) -> Iterator[str]:
        """Many of them are joined."""
        parent, children, margin = root, self.children(root), MARGIN
        head: list[str] = []
        if len(children) == 1 and children[0].period == row_period:
            parent = children[0]
            head = parent.names[self.style.skip_first :][: self.print_limit or None]
            children = self.children(parent) if len(head) <= room else []
        if head:
            yield f"{margin}|\n{margin}---" + f"\n{margin}   ".join(shown_calls(head, room))
            margin += "   "
        self.pending = []
        self.plan(parent, children, margin, row_period, room - len(head))
        while self.pending:
            parts: list[str] = []
            while self.pending and len(parts) < PARTS_AT_ONCE:
                self.take_pending(parts)
            yield "\n".join(parts)
        if head or children:
            yield ""

    def take_pending(self, parts: list[str]) -> I32:
        text, node, prefix, room = self.pending.pop()
        parts.append(text)
        following = [] if node is None else self.children(node)
        if node is None or not following:
            return 0
        if len(prefix) >= LONGEST_PREFIX:
            if self.has_caller_rows:
                parts.append(prefix + CONTINUED)
                return 0
            parts.append(f"{prefix}[its branches follow at the left margin]")
            self.pending.append((f"{MARGIN}[end of those branches]", None, "", 0))
            prefix = MARGIN
        onward = node.period - node.self_period if self.relative else 0
        return self.plan(node, following, prefix, onward, room)

    def children(self, node: TreeNode) -> list[TreeNode]:
        if self.relative:
            onward = node.period - node.self_period
            return list(node.children(ceil(onward * (self.style.min_percent / 100))))
        return list(node.children(self.min_period))

    def plan(
        self, parent: TreeNode, children: list[TreeNode], prefix: str, whole: U64, room: I64
    ) -> I32:
        """`whole` is what the children of a fractal are shares of."""
        shown = children[: self.print_limit] if self.print_limit else children
        has_rest: cython.bint = self.relative and self.plan_rest(parent, shown, prefix, whole)
        index: I64
        for index in range(len(shown) - 1, -1, -1):
            child = shown[index]
            stem = " " if index == len(children) - 1 and not has_rest else "|"
            inner = f"{prefix}{stem}{GAP}"
            names: list[str] = child.names
            left: I64 = room - len(names)
            run = f"\n{inner}".join(names if left >= 0 else shown_calls(names, room))
            text = f"{prefix}|{GAP}\n{prefix}{stem}--{self.amount(child, whole)}--{run}"
            self.pending.append((text, child if left >= 0 else None, inner, left))
        return 0

    def plan_rest(self, parent: TreeNode, shown: list[TreeNode], prefix: str, whole: int) -> bool:
        """A fractal sums up the children that it leaves out. Returns whether there are any."""
        rest = whole - sum([child.period for child in shown])
        if rest and rest != whole:
            samples = parent.samples - parent.self_samples - sum([child.samples for child in shown])
            if samples or not self.counts:
                text = f"{prefix} --{self.style.amount(rest, samples, whole)}--[...]"
                self.pending.append((text, None, "", 0))
        return rest != 0

    def amount(self, node: TreeNode, whole: U64) -> str:
        key = (
            node.period,
            node.samples if self.counts else 0,
            whole if self.relative else self.total,
        )
        text = self.amounts.get(key)
        if text is None:
            if len(self.amounts) == MOST_AMOUNTS:
                self.amounts.clear()
            text = self.amounts[key] = self.style.amount(*key)
        return text
