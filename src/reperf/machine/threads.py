"""Who a sample belongs to."""

from reperf.tuples import NamedTuple


class Thread(NamedTuple):
    """A thread under one name: renaming it, as exec does, makes another of these."""

    pid: int
    tid: int
    comm: str
    # Tasks are numbered as they appear, so two that had the same id in turn stay apart.
    task: int
    process_task: int
