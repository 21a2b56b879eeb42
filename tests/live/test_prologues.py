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
void *call;
__attribute__((noinline)) long depth(void *frame, void *room) {
    call = __builtin_return_address(0);
    __asm__ volatile("" : : "r"(room) : "memory");
    return ((char *)frame - (char *)__builtin_frame_address(0) - 16) / 8;
}
__attribute__((noinline)) long measured(long a, long b, long c) {
    ROOM;
    long words = depth(__builtin_frame_address(0), room);
    return words + (depth(room, room) & 0 * a) + (a ^ b ^ c);
}
__attribute__((noinline)) void after(void) { puts(""); }
int main(int count, char **words) {
    long depth = measured(count, count * 2, count * 3);
    printf("%ld %ld", (long)call, depth);
}
"""
CALL = "e800000000"


def size_at_last_call(text):
    code = bytes.fromhex(text)
    return frame_size(code, len(code) - 1)


@pytest.mark.parametrize(
    "arguments",
    ["56 57", "50 50", "4883ec08 50", "4883ec08 53", "53 53", "6a01 6a02", "ff7708 ff37"],
)
def test_arguments_on_the_stack_are_no_part_of_the_frame(arguments):
    assert size_at_last_call(f"55 4889e5 {arguments} {CALL}") == (0, False)


@pytest.mark.parametrize(
    ("body", "is_exact"),
    [
        (f"{CALL} 56 57", False),
        (f"{CALL} 4883ec40", False),
        (f"{CALL} 4883ec08 6a01 {CALL}", False),
        (f"{CALL} 4883ec08 6a01 {CALL} 4883c410", True),
        (f"{CALL} 56 57 {CALL} 58 5a", True),
        ("4c39dc 75ef", False),
    ],
    ids=["pushed", "copied", "not yet dropped", "dropped", "popped", "probing loop"],
)
def test_what_follows_the_prologue_may_deepen_the_frame(body, is_exact):
    assert size_at_last_call(f"55 4889e5 4883ec20 {body} {CALL}") == (4, is_exact)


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
    file = ElfFile.open(program)
    call, true_words = map(int, run(program).stdout.split())
    start, end = (symbol_address(file, name) for name in ("measured", "after"))
    size = frame_size(file.read(file.file_offset(start), end - start), call - start - 1)
    assert size.is_exact == is_fixed
    assert size.words == true_words if is_fixed else size.words <= true_words
