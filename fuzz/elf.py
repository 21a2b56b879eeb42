"""ELF headers, notes, compressed sections, symbols and PLT stubs; kallsyms and perf maps."""

import struct
import zlib
from collections.abc import Iterator

import harness


def parse(data: bytes) -> None:
    from reperf.base.lists import IntList, WordList
    from reperf.objects.elf.file import MAGIC, ElfFile
    from reperf.objects.go.module import find_module
    from reperf.objects.go.pclntab import Pclntab
    from reperf.objects.symbols.demangle import Demangler
    from reperf.objects.symbols.named import UP_TO_BLANK, Symbols, elf_symbols, symbol_address
    from reperf.objects.symbols.plt import plt_ranges
    from reperf.objects.symbols.sources import read_kallsyms, read_perf_map

    demangle = Demangler()

    def use(symbols: Symbols) -> None:
        addresses = WordList([0, 2**64 - 1, *symbols.table.starts, *symbols.table.ends][:50])
        for group in symbols.table.find_all(addresses, 0, IntList()):
            if group >= 0:
                symbols.name_of(group, demangle)

    if not data.startswith(MAGIC):
        for table in (read_kallsyms(data, b""), read_kallsyms(data, b"[m]"), read_perf_map(data)):
            use(Symbols(table, [data], UP_TO_BLANK))
        return
    file = ElfFile.from_bytes(data, "input")
    file.link_address(len(str(file.build_id)))
    go = Pclntab(file, module) if (module := find_module(file)) else None
    use(elf_symbols(file, file, go))
    if go:
        go.inline_chains(WordList(range(0x1000, 0x1010)), True)
    use(Symbols.of(plt_ranges(file, hex)))
    symbol_address(file, "_text")
    for section in file.sections[:20]:
        file.section_data(section.name)


def seeds() -> Iterator[bytes]:
    from support.elf_builder import ALLOC, ElfBuilder
    from support.go_builder import go_program

    for version in (16, 18, 20):
        yield go_program(version, 64, False)
    yield b"1 1 _D1a__T1bVAyaa1_61Z1fFHiiQdZv\n2 1 camlA__$2b_1\n3 1 La/B;f([ILa/C;)V\n"
    yield b"ffffffff81000000 T _text\r\nffffffffc0000000 t _ZN1a1fEv\t[m]\n0x1000 20 JS:f a.js\n"
    stubs = {
        3: b"\xff\xa3\x00\x00\x00\x00",
        22: b"\xc0\x10\x00\x00\x00\x40\xe3\x10\x10\x00\x00\x04",
        40: struct.pack("<3I", 0xE28FC600, 0xE28CCA00, 0xE5BCF078),
        62: b"\xff\x25\x7a\x00\x00\x00",
        183: struct.pack("<2I", 0x90000010, 0xF9424211),
        243: struct.pack("<2I", 0x00000E17, 0x080E3E03),
    }
    for machine, stub in stubs.items():
        bits, big_endian = 32 if machine in (3, 40) else 64, machine == 22
        words = (">" if big_endian else "<") + ("3Q" if bits == 64 else "3I")
        builder = ElfBuilder(
            build_id=b"12345678", bits=bits, big_endian=big_endian, machine=machine
        )
        builder.section(".plt", stub, 0x400).section(".got", bytes(8), 0x480)
        builder.section(".rela.plt", struct.pack(words, 0x480, 257, 0), 0x490, kind=4, flags=ALLOC)
        builder.function("_ZZ4mainENKUliE0_clEi.cold", 0x500).function("_text", 0x500, 0)
        builder.function("_ZN1r9$LT$T$GT$17h0123456789abcdefE", 0x510, dynamic=True)
        builder.section(".debug_str", b"text" * 9, compress=True)
        builder.section(".zdebug_line", b"ZLIB" + struct.pack(">Q", 1) + zlib.compress(b"x"))
        yield builder.build()


if __name__ == "__main__":
    harness.run(parse, seeds)
