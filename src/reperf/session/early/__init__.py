"""Unwinding a sample as it is read, while its stack copy is still in the CPU's cache.

The records are not in order by then, so the sample's address space is a guess. A worker checks the
guess when the sample's turn comes, and reads the record again if it was wrong.
"""
