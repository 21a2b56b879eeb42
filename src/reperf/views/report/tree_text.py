"""Call trees as perf prints them: graph, fractal, flat and folded."""

import sys
from collections.abc import Iterator

from reperf.report.table import TreeNode
from reperf.tuples import NamedTuple
from reperf.views.report.graph_text import GraphText
from reperf.views.report.tree_style import TreeStyle, shown_calls

# Where every caller has a row, the trees repeat each other. These bounds keep the text from growing
# faster than the stacks. In any other tree, only the indentation has to be bounded.
_MOST_CALLS = 512
_AMPLE_SIZE = 32 << 20  # of a table's trees, after which each has only a few calls
_FEW_CALLS = 8


class TreeText:
    """The trees of one table, whose rows weigh `total` in all."""

    def __init__(self, total: int, style: TreeStyle, has_caller_rows: bool) -> None:
        self._total = total
        self._style = style
        self._has_caller_rows = has_caller_rows
        self._graph = GraphText(total, style, has_caller_rows)
        self._size = 0

    def lines(self, root: TreeNode, row_period: int) -> Iterator[str]:
        """The lines under a row, some of them joined."""
        most_calls = sys.maxsize
        if self._has_caller_rows:
            most_calls = _MOST_CALLS if self._size < _AMPLE_SIZE else _FEW_CALLS
        if self._style.shape in ("graph", "fractal"):
            lines = self._graph.lines(root, row_period, most_calls)
        else:
            lines = _chain_lines(root, self._total, self._style, most_calls)
        for line in lines:
            self._size += len(line)
            yield line


class _Chain(NamedTuple):
    node: TreeNode
    before: "_Chain | None"
    run: list[str]  # the node's names, as they are printed
    calls: int

    def followed_by(self, node: TreeNode, style: TreeStyle) -> "_Chain":
        run = node.names
        if style.shape == "folded":
            run = [name.replace(style.separator, ".") for name in run]
        return _Chain(node, self, run, self.calls + len(run))

    def weight(self, most_calls: int) -> tuple[int, int]:
        """The period and samples that end here. A chain that is too long ends all that pass."""
        if self.calls > most_calls:
            return self.node.period, self.node.samples
        return self.node.self_period, self.node.self_samples

    def names(self) -> list[str]:
        names: list[str] = []
        link: _Chain | None = self
        while link is not None:
            names += reversed(link.run)
            link = link.before
        names.reverse()
        return names


def _chain_lines(root: TreeNode, total: int, style: TreeStyle, most_calls: int) -> Iterator[str]:
    min_period = style.min_period(total)
    chains = []
    pending = [_Chain(root, None, [], 0)]
    while pending:
        chain = pending.pop()
        if chain.calls and chain.weight(most_calls)[0] >= max(min_period, 1):
            chains.append(chain)
        if chain.calls <= most_calls:
            nodes = chain.node.children_by_address(min_period)
            pending += [chain.followed_by(node, style) for node in nodes]
    chains.reverse()
    chains.sort(key=lambda chain: -chain.weight(most_calls)[0])
    for chain in chains[: style.print_limit or None]:
        amount = style.amount(*chain.weight(most_calls), total)
        names = shown_calls(chain.names(), most_calls)
        if style.shape == "folded":
            yield f"{amount} {style.separator.join(names)}"
        else:
            yield f"{' ' * 11}{amount}"
            yield from (" " * 16 + name for name in names)
            yield ""
