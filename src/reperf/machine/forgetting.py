"""Frees what a machine knows of dead processes, for a reader that may run for days."""

import gc

from reperf.machine.machine import Machine

# What these take up, in nodes of address spaces.
_THREAD_WEIGHT = 10
_OPEN_OBJECT_WEIGHT = 1000


def burden(machine: Machine) -> int:
    """It grows with all that `forget_dead` can free."""
    threads, objects = len(machine.tasks.threads), len(machine.store)
    return len(machine.spaces) + _THREAD_WEIGHT * threads + _OPEN_OBJECT_WEIGHT * objects


def forget_dead(machine: Machine) -> None:
    """No unwinder may be running, and none may be used again.

    Address spaces and threads get new numbers. Those of dead tasks, and of their JIT code, will
    be used again.
    """
    gc.collect()  # what was forgotten last time lies in cycles, and holds files open
    tasks = machine.tasks
    dead = tasks.forget_dead()
    kept = [machine.kernel.space, *tasks.spaces, *tasks.spaces_before_exec]
    machine.kernel.space, *spaces = machine.spaces.keep_only(kept)
    count = len(tasks.spaces)
    for task in range(count):
        tasks.spaces[task], tasks.spaces_before_exec[task] = spaces[task], spaces[count + task]
    machine.forget(dead)
