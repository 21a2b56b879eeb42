"""The tree of callers or callees of one row, worked out only as far as it is looked at.

Light nodes are never opened, so the work follows what is shown.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Sequence

import cython

from reperf.base.pool import Pool
from reperf.report.labels import CallLabels

if not cython.compiled:
    from reperf.base.jobs import Job
    from reperf.base.lists import IntList, filled_ints
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.report.cursors import Forks
    from reperf.report.histogram import Histogram
    from reperf.report.trie_builder import CallTrie

MOST_FORKS_AHEAD = 1 << 14  # a view may cut a larger tree short, so that is opened as it is asked
# Many rows in sequence can be slow to print, or slow to open. A long queue keeps all threads busy.
_MOST_TREES_AHEAD = 128


@cython.final
@cython.cclass
class CallTreeNode:
    """A run of calls that all of its samples share. The root's run is empty."""

    labels = cython.declare(list, visibility="readonly")
    period = cython.declare(U64, visibility="readonly")
    samples = cython.declare(U64, visibility="readonly")
    self_period = cython.declare(U64, visibility="readonly")  # of the chains that end here
    self_samples = cython.declare(U64, visibility="readonly")
    texts: CallLabels
    forks: Forks
    first_fork: I64  # those that follow the run
    last_fork: I64
    opened: dict[int, CallTreeNode]  # by fork

    def __init__(self, texts: CallLabels, forks: Forks, period: U64, samples: U64) -> None:
        self.labels = []
        self.period = period
        self.samples = samples
        self.texts = texts
        self.forks = forks
        self.opened = {}

    @property
    def names(self) -> list[str]:
        text = self.texts.text
        return [text(label) for label in self.labels]

    def children(self, min_period: U64 = 0) -> list[CallTreeNode]:
        """The nodes that follow and weigh at least `min_period`, heaviest first."""
        return self.ordered(min_period, True)

    def children_by_address(self, min_period: U64) -> list[CallTreeNode]:
        """The same nodes, in the order that they would have if all weighed the same."""
        return self.ordered(min_period, False)

    @cython.cfunc
    def ordered(self, min_period: U64, by_weight: cython.bint) -> list[CallTreeNode]:
        forks: Forks = self.forks
        heavy: list[int] = []
        fork: I64
        for fork in range(self.first_fork, self.last_fork):
            if forks.periods.items[fork] >= min_period:
                heavy.append(fork)
        if len(heavy) < 2:
            return [self.child(heavy[0])] if heavy else []
        if not by_weight:
            return self.tied(heavy)
        by_period: dict[int, list[int]] = {}
        for fork in heavy:
            by_period.setdefault(forks.periods.items[fork], []).append(fork)
        children: list[CallTreeNode] = []
        for period in sorted(by_period, reverse=True):
            children += self.tied(by_period[period])
        return children

    @cython.cfunc
    def tied(self, equal_forks: list[int]) -> list[CallTreeNode]:
        if len(equal_forks) == 1:
            return [self.child(equal_forks[0])]
        by_label = {self.forks.labels.items[fork]: fork for fork in equal_forks}
        return [self.child(by_label[label]) for label in self.texts.tie_order(by_label)]

    @cython.cfunc
    def child(self, fork: I64) -> CallTreeNode:
        if fork not in self.opened:
            self.opened[fork] = self.follow(fork)
        return self.opened[fork]

    @cython.cfunc
    def follow(self, fork: I64) -> CallTreeNode:
        """Its run goes on for as long as all of its samples go on to the same label."""
        forks: Forks = self.forks
        run: CallTreeNode = CallTreeNode(
            self.texts, forks, forks.periods.items[fork], forks.samples.items[fork]
        )
        while True:
            run.labels.append(forks.labels.items[fork])
            forks.step(fork)
            end: I64 = forks.next_ends.items[fork]
            fork = forks.next_starts.items[fork]
            if fork == end or forks.samples.items[fork] != run.samples:
                run.end_at(fork, end)
                return run

    @cython.cfunc
    def end_at(self, first_fork: I64, last_fork: I64) -> I32:
        """These are the forks that follow the run."""
        self.first_fork = first_fork
        self.last_fork = last_fork
        self.self_period = self.period
        self.self_samples = self.samples
        fork: I64
        for fork in range(first_fork, self.last_fork):
            self.self_period = (self.self_period - self.forks.periods.items[fork]) & ALL_BITS
            self.self_samples -= self.forks.samples.items[fork]
        return 0


@cython.cclass
class _Opening(Job):
    """Takes the steps that showing a row's tree down to `min_period` will need."""

    forks: Forks
    label_count: I64
    row: I32
    goes_down: cython.bint
    min_period: U64
    is_whole: cython.bint

    def __init__(
        self, forks: Forks, label_count: I64, row: I32, goes_down: cython.bint, min_period: U64
    ) -> None:
        Job.__init__(self)
        self.forks = forks
        self.label_count = label_count
        self.row = row
        self.goes_down = goes_down
        self.min_period = min_period

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def run(self) -> I32:
        self.forks.first_label = self.thread * self.label_count
        if self.goes_down:
            self.forks.start_down(self.row, True)
        else:
            self.forks.start_up(self.row, True)
        fork: I64 = 0
        while fork < min(self.forks.labels.count, MOST_FORKS_AHEAD):
            if self.forks.periods.items[fork] >= self.min_period:
                self.forks.step(fork)
            fork += 1
        self.is_whole = fork == self.forks.labels.count
        return self.forks.release_cursors()


@cython.final
@cython.cclass
class CallTrees:
    """The trees of a histogram's rows. Use them from one thread."""

    histogram: Histogram
    trie: CallTrie
    labels: CallLabels
    label_forks: IntList

    def __init__(self, histogram: Histogram, trie: CallTrie, labels: CallLabels) -> None:
        self.histogram = histogram
        self.trie = trie
        self.labels = labels
        self.label_forks = filled_ints(len(labels), 0)

    def callees(self, row: I32, whole_own: cython.bint) -> CallTreeNode:
        """See `Forks.start_down`."""
        forks: Forks = Forks(self.trie, self.histogram, self.label_forks)
        forks.start_down(row, whole_own)
        return self.root(forks)

    def callers(self, row: I32, whole_own: cython.bint) -> CallTreeNode:
        """See `Forks.start_up`."""
        forks: Forks = Forks(self.trie, self.histogram, self.label_forks)
        forks.start_up(row, whole_own)
        return self.root(forks)

    def in_turn(
        self, rows: Sequence[int], goes_down: bool, min_period: int
    ) -> Generator[CallTreeNode, None, None]:
        """The rows' trees, with whole stacks for their own samples. Other threads open later ones.

        No node that weighs under `min_period` is opened, so `children` must not be asked for one.
        """
        pool, waiting = Pool(), deque(rows)
        label_forks = filled_ints(pool.threads * len(self.labels), 0)
        most_ahead = 1 if pool.threads == 1 else _MOST_TREES_AHEAD
        open_now = self.callees if goes_down else self.callers
        ahead: deque[_Opening] = deque()
        opening: _Opening
        try:
            while waiting or ahead:
                while waiting and len(ahead) < most_ahead:
                    forks = Forks(self.trie, self.histogram, label_forks)
                    opening = _Opening(
                        forks, len(self.labels), waiting.popleft(), goes_down, min_period
                    )
                    ahead.append(opening)
                    pool.start(opening)
                pool.finish(ahead[0])
                opening = ahead.popleft()
                yield self.root(opening.forks) if opening.is_whole else open_now(opening.row, True)
        finally:
            for opening in ahead:
                pool.cancel(opening)
            pool.close()

    @cython.cfunc
    def root(self, forks: Forks) -> CallTreeNode:
        period: U64 = 0
        samples: U64 = 0
        fork: I64
        for fork in range(forks.root_end):
            period = (period + forks.periods.items[fork]) & ALL_BITS
            samples += forks.samples.items[fork]
        root: CallTreeNode = CallTreeNode(self.labels, forks, period, samples)
        root.end_at(0, forks.root_end)
        return root
