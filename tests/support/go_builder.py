"""Builds a Go program's function table in code, in each of its layouts."""

import struct

from support.elf_builder import ElfBuilder


def go_program(version, bits, big_endian, wrapped=False):
    """`main.f`, at line 10 of f.go, with `main.g` inlined into its second half, at line 20.

    From version 20 on, the table says that they start at lines 7 and 17. If `wrapped`, the
    outer one is an ABI wrapper of `main.g`, which has the same name and starts at line 1.
    """
    order, word = ">" if big_endian else "<", "Q" if bits == 64 else "I"

    def pack(fields, *values):
        return struct.pack(order + fields.replace("W", word), *values)

    text, table_at, tree_at, data_at = 0x1000, 0x2000, 0x3000, 0x4000
    parts = [b"\0main.f\0main.g\0\0", pack("II", 0, 0), b"f.go\0\0\0\0"]
    # The file is 0 throughout; the lines are 10 and 20; the inlined calls are none and the first.
    parts.append(bytes([0, 2, 16, 0, 22, 8, 20, 8, 0, 0, 8, 2, 8, 0, 0, 0]))
    name, start_line = (8, 1) if wrapped else (1, 7)
    fields = pack("8I", name, 0, 0, 0, 1, 4, 3, 0)
    fields += pack("I", start_line) if version == 20 else b""
    fields += bytes([0, 0, 0, 4]) + pack("3I", 0, 0, 9)
    if version == 16:
        functab = pack("4WW", text, bits // 2, text + 16, 0, text) + fields
        functab += bytes(-len(functab) % (bits // 8)) + pack("4W", 0, 0, 0, tree_at)
    else:
        functab = pack("4II", 0, 16, 16, 0, 0) + fields + pack("4i", -1, -1, -1, 0)
    counts = (1, 1) if version == 16 else (1, 1, 0)
    offsets = [8 + (len(counts) + 5) * bits // 8]
    for part in parts:
        offsets.append(offsets[-1] + len(part))
    magic = {16: 0xFFFFFFFA, 18: 0xFFFFFFF0, 20: 0xFFFFFFF1}[version]
    header = pack(f"I2xBB{len(counts) + 5}W", magic, 1, bits // 8, *counts, *offsets)
    moduledata = [table_at, table_at + offsets[0], *[0] * 46]
    moduledata[22], moduledata[40 if version == 20 else 38] = text, tree_at
    builder = ElfBuilder(bits=bits, big_endian=big_endian).section(".text", bytes(16), text)
    builder.section(".gopclntab", header + b"".join(parts) + functab, table_at)
    inlined_call = pack("4x3I", 8, 0, 17) if version == 20 else pack("12xII", 8, 0)
    builder.section(".rodata", inlined_call, tree_at)
    builder.section(".go.buildinfo", bytes(32), 0x3800)
    return builder.section(".noptrdata", pack("48W", *moduledata), data_at).build()
