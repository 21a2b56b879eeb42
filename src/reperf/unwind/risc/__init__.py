"""Reads the code of ARM, arm64 and RISC-V, where their tables fall short."""
