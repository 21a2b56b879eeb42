"""How a plain callchain keeps what our unwinder knew: why it stopped, and where it guessed.

Other readers skip all of it, and see an ordinary chain.

- The stop reason is in bits of the sample's `misc` that the kernel leaves unused. They are zero in
  a chain that we did not unwind.
- A caller is stored as its return address less one, so that any reader names it rightly.
- Any other kind of user frame follows a run of USER markers, whose length says which kind it is.
"""

from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import AttrFlag, SampleType

STOP_SHIFT = 4
STOP_MASK = 0x1F

# The length of a run of markers is the sum of these.
EXACT_MARKERS = 1  # the sampled address, or one that a signal interrupted
GUESSED_MARKERS = 2
SEARCHED_MARKERS = 4  # the guess is from a search of a sleeping thread's stack

USER_STATE = SampleType.REGS_USER | SampleType.STACK_USER


def with_plain_chains(attr: EventAttr) -> EventAttr:
    """The event once its samples are unwound. It still tells how large their copies were."""
    return attr._replace(
        sample_type=SampleType(attr.sample_type & ~USER_STATE.value) | SampleType.CALLCHAIN,
        flags=AttrFlag(attr.flags & ~AttrFlag.EXCLUDE_CALLCHAIN_USER.value),
        sample_regs_user=0,
    )
