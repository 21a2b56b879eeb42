"""Binaries: ELF, build ids, symbols, kallsyms, JIT maps, and finding the right file."""
