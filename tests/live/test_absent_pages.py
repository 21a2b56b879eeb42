"""Which pages of a stack are mapped in, by this process's own page map."""

import ctypes
import mmap
import os

import pytest

from reperf.live.absent_pages import AbsentPages
from reperf.live.stack_copies import StackCopy


def is_present(address):
    with open("/proc/self/pagemap", "rb", buffering=0) as pages:
        return os.pread(pages.fileno(), 8, address // mmap.PAGESIZE * 8)[7] >= 0x80


@pytest.mark.parametrize("sharing", [mmap.MAP_PRIVATE, mmap.MAP_SHARED], ids=["private", "shared"])
def test_only_a_private_stack_is_read(sharing):
    """Reading shared memory would allocate it."""
    stack = mmap.mmap(-1, 4 * mmap.PAGESIZE, flags=sharing)
    start = ctypes.addressof(ctypes.c_char.from_buffer(stack))
    hole = start + mmap.PAGESIZE
    assert not is_present(hole)
    AbsentPages().map_in([StackCopy(os.getpid(), start, mmap.PAGESIZE)])
    assert is_present(hole) == (sharing == mmap.MAP_PRIVATE)
