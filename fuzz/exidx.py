"""Fuzzes ARM's exception tables, and the reading of ARM, arm64 and RISC-V code.

An input is an index of four entries, then `.ARM.extab`, which also serves as code.
"""

import struct

import harness

INDEX_AT, EXTAB_AT = 0x2000, 0x2020


def parse(data):
    from reperf.dwarf.cfi.exidx import ExidxTable
    from reperf.dwarf.cfi.index import FrameSection
    from reperf.dwarf.cfi.rules import RuleSet
    from reperf.unwind.arch import ARM, ARM64, RISCV64
    from reperf.unwind.risc.search import CodeSearch

    rule_set = RuleSet()
    index = FrameSection(data[:32], INDEX_AT, "fuzzed", len(data) % 2 == 1, 4, False)
    table = ExidxTable(index, index._replace(data=data[32:], address=EXTAB_AT), rule_set)
    for arch in (ARM, ARM64, RISCV64):
        search = CodeSearch(arch, lambda offset, size: data[32 + offset :][:size])
        for address in range(0x1000, 0x1400, 0x100):
            outlook = search.ahead(address >> 7 & 2, address & 0x200 != 0)
            for shape in filter(None, (outlook.shape, search.from_entry(0, address >> 6 & 15))):
                rule_set.add_layout(*shape)
            table.rule_at(address, outlook.pending)


def seeds():
    entries = (0x8002A9B0, 1, 12, 12)
    index = b"".join(
        struct.pack("<II", 0x1000 + 0xF8 * number - INDEX_AT & 0x7FFF_FFFF, word)
        for number, word in enumerate(entries)
    )
    yield index + struct.pack("<5I", 0x8101C981, 0x97A8B0B0, 0x1234, 0x01B20184, 0x08B0B0B0)
    yield index + bytes.fromhex("10b582b0002002b010bd")
    yield index + bytes.fromhex("10402de908d04de208d08de21080bde8")


harness.run(parse, seeds)
