"""The one way to consume samples: `Session.run` feeds them to sinks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython

from reperf.profile.sinks.needs import Needs

if TYPE_CHECKING:
    from reperf.profile.model import Profile
    from reperf.profile.stacks import StackTable

if not cython.compiled:
    from reperf.base.types import I32
    from reperf.profile.sinks.batch import SampleBatch


class Sink:
    """This base class keeps nothing, which serves a reader that only wants the session's tables."""

    def __init__(self, needs: Needs) -> None:
        self.needs = needs
        self.needs_gil = True  # else a job may call `add_without_gil` in place of `add`

    def stack_table(self) -> StackTable | None:
        """The trie that it numbers stacks in. For the first sink, the workers then do that.

        They read the trie while `add` runs, so `add` must not change it. If there is no other
        sink, a batch's frames may be only the two ends of each stack.
        """
        return None

    def add(self, batch: SampleBatch) -> None:
        """Batches come in time order."""
        with cython.nogil:
            self.add_without_gil(batch)

    def add_without_gil(self, batch: SampleBatch) -> I32:
        """The batch's stacks are numbered in the sink's trie, if any. Other jobs read it too."""
        return 0

    def finish(self, profile: Profile) -> Profile:
        """Called once all frames are named. Returns the profile, with whatever it adds to it."""
        return profile
