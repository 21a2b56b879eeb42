"""The size of a frame by its code, against the function's own measure of it."""

import pytest
from support.programs import compile_program
from support.tools import run
from support.traced import x86_only

from reperf.live.prologues import frame_size
from reperf.objects.elf.file import ElfFile
from reperf.objects.symbols.named import symbol_address

SOURCE = r"""
#include <stdio.h>
__attribute__((noinline)) long depth(void *frame, void *room) {
    __asm__ volatile("" : : "r"(room) : "memory");
    return ((char *)frame - (char *)__builtin_frame_address(0) - 16) / 8;
}
__attribute__((noinline)) long measured(long a, long b, long c) {
    ROOM;
    long words = depth(__builtin_frame_address(0), room);
    return words + (depth(room, room) & 0 * a) + (a ^ b ^ c);
}
__attribute__((noinline)) void after(void) { puts(""); }
int main(int count, char **words) { printf("%ld", measured(count, count * 2, count * 3)); }
"""


@pytest.mark.parametrize(
    "arguments",
    ["56 57", "50 50", "4883ec08 50", "4883ec08 53", "53 53", "6a01 6a02", "ff7708 ff37"],
)
def test_arguments_on_the_stack_are_no_part_of_the_frame(arguments):
    assert frame_size(bytes.fromhex(f"55 4889e5 {arguments} e800000000 58 5a c9 c3")) == (0, False)


@x86_only
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(
    ("room", "is_fixed"),
    [
        ("char room[8]", True),
        ("char room[900]", True),
        ("char room[a + 99]", False),
        ("_Alignas(64) char room[8]", False),
    ],
)
def test_only_a_fixed_frame_has_an_exact_size(tmp_path, compiler, level, room, is_fixed):
    flags = level, f"-DROOM={room}", "-fno-omit-frame-pointer", "-no-pie"
    program = compile_program(tmp_path / "app", SOURCE, *flags, compiler=compiler)
    file, true_words = ElfFile.open(program), int(run(program).stdout)
    start, end = (symbol_address(file, name) for name in ("measured", "after"))
    size = frame_size(file.read(file.file_offset(start), end - start))
    assert size.is_exact == is_fixed
    assert size.words == true_words if is_fixed else size.words <= true_words
