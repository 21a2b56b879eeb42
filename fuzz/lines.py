"""Lines and inline frames. An input is every debug section, in order, between separators.

The one file that they make also serves as its own dwz file, `.dwo` file and package.
"""

import tempfile
from pathlib import Path

import harness

SEPARATOR = b"<SECTION>"
SPLIT = ("info", "abbrev", "str", "str_offsets", "rnglists")
WHOLE = (*SPLIT, "line", "line_str", "addr", "ranges", "aranges", "cu_index", "sup")
SECTIONS = [
    *(f".debug_{name}" for name in WHOLE),
    *(f".debug_{name}.dwo" for name in SPLIT),
    ".gnu_debugaltlink",
]
CODE = range(0x1000, 0x1080)

PROGRAM = """
volatile int sink;
namespace { struct F { void operator()(int n) { while (n--) sink += n; } }; }
__attribute__((noinline)) void twice(int n) { F()(n); if (sink) F()(sink); }
int main(int n, char **) { twice(n); F()(n); }
"""
BUILDS = [
    ("g++", "-gdwarf-2"),
    ("g++", "-gdwarf-5", "-gdwarf64"),
    ("g++", "-gdwarf-4", "-gsplit-dwarf"),
    ("g++", "-flto"),
    ("clang++-19", "-gdwarf-5"),
    ("clang++-19", "-gdwarf-5", "-gsplit-dwarf"),
]


class Itself:
    def __init__(self, file):
        self.file = file

    def shared_files(self, path, identity):
        return [self.file] if len(path) % 2 else []

    def split_files(self, path):
        return [self.file]

    def packages(self):
        return [self.file]


def parse(data):
    from support.elf_builder import ElfBuilder

    from reperf.base.lists import WordList
    from reperf.dwarf.info.source import DebugInfo
    from reperf.objects.elf.file import ElfFile

    elf = ElfBuilder().section(".text", bytes(len(CODE)), CODE.start)
    for name, contents in zip(SECTIONS, data.split(SEPARATOR), strict=False):
        elf.section(name, contents)
    file = ElfFile.from_bytes(elf.build(), "input")
    info = DebugInfo(file, Itself(file))
    info.inline_chains(WordList(CODE[::5]), lines=True)
    for scopes in info.copies_of_lines("app.cc", 1, 9).values():
        scopes[0].declaration()
        for variable in scopes[0].variables():
            scopes[0].location(variable)
    info.inlined_copies("operator()")


def seeds():
    from support.programs import compile_program
    from support.tools import run

    from reperf.objects.elf.file import ElfFile

    for compiler, *flags in BUILDS:
        with tempfile.TemporaryDirectory() as folder:
            app = Path(folder, "app")
            flags += ["-ffunction-sections", "-nostdlib", "-Wl,-e,main"]
            files = [compile_program(app, PROGRAM, *flags, compiler=compiler, suffix=".cc")]
            if "-gsplit-dwarf" in flags:
                run("llvm-dwp-19", "-e", app, "-o", f"{app}.dwp")
                files.append(f"{app}.dwp")
            files = [ElfFile.open(file) for file in files]
            yield SEPARATOR.join(
                b"".join(file.section_data(name) or b"" for file in files) for name in SECTIONS
            )


if __name__ == "__main__":
    harness.run(parse, seeds)
