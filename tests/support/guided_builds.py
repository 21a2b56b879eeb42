"""A program that gains from a profile, and its way through AutoFDO and BOLT."""

from support.programs import compile_program
from support.tools import reperf, run, tool
from support.traced import UNTIL_TRACED

# `checksum` and `classify` are hot, and `complain` never runs. With an argument the program does
# that many rounds; without, it runs until it has been traced enough. Nothing is inlined in the
# plain build, since create_llvm_prof 0.19 garbles the names of inlined functions.
SCANNER = (
    UNTIL_TRACED
    + r"""
#include <stdio.h>
#include <stdlib.h>
enum { SIZE = 1 << 14 };
static unsigned char text[SIZE];
KEEP unsigned complain(unsigned byte) {
    return fprintf(stderr, "bad byte %u\n", byte);
}
#define RARE(n) \
    if (byte == 200 + n) { \
        for (unsigned k = 0; k < state % 7; k++) state = state * (2 * n + 3) + sink; \
        return state + complain(byte); \
    }
unsigned classify(unsigned byte, unsigned state) {
    if (byte >= 200) {
        RARE(0) RARE(1) RARE(2) RARE(3) RARE(4) RARE(5)
    }
    if (byte == ' ')
        return state / 3 + 1;
    if (byte < '0')
        return state ^ state >> 7;
    return state + byte;
}
KEEP unsigned checksum(unsigned state) {
    for (unsigned i = 0; i < SIZE; i++)
        state = classify(text[i], state);
    return state;
}
int main(int count, char **arguments) {
    for (unsigned i = 0; i < SIZE; i++) text[i] = i % 61 ? 'a' + i % 26 : ' ';
    unsigned state = 1;
    long left = count > 1 ? strtol(arguments[1], 0, 10) : 0;
    while (count > 1 ? left-- : wants_steps(4000))
        state = checksum(state);
    printf("%u\n", state);
}
"""
)
DEBUG_FLAGS = ("-gdwarf-4", "-fdebug-info-for-profiling")  # create_llvm_prof 0.19 knows no DWARF 5


def perf2bolt(*arguments, **options):
    """Under Debian's name for it, the program no longer knows that it should only convert."""
    return run(tool("perf2bolt-19"), "-aggregate-only", *arguments, **options).stdout


def build_scanner(output, *flags):
    """With no PLT stubs: a sample may pass through one, and BOLT counts that run as a mismatch."""
    flags = (*DEBUG_FLAGS, "-fno-plt", "-Wl,--emit-relocs", "-Wl,--build-id", *flags)
    return compile_program(output, SCANNER, *flags, compiler="clang-19")


def export(form, binary, output, *recordings):
    inputs = [word for recording in recordings for word in ("-i", recording)]
    reperf("export", "--format", form, "--binary", binary, "-o", output, *inputs)
    return output


def llvm_profile(binary, *recordings):
    """The text profile that clang's -fprofile-sample-use takes."""
    counts = export("autofdo-0.19", binary, binary.with_suffix(".afdo"), *recordings)
    profile = binary.with_suffix(".prof")
    flags = (f"--binary={binary}", f"--profile={counts}", f"--out={profile}")
    run(tool("create_llvm_prof"), "--profiler=text", "--format=text", *flags)
    return profile


def bolt_profile(binary, *recordings):
    """The profile that llvm-bolt takes, and what perf2bolt said."""
    counts = export("bolt", binary, binary.with_suffix(".preagg"), *recordings)
    profile = binary.with_suffix(".fdata")
    return profile, perf2bolt("--pa", "-p", counts, "-o", profile, binary)


def bolted(binary, profile):
    output = binary.with_suffix(".bolt")
    layout = ("-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions")
    run(tool("llvm-bolt-19"), binary, "-o", output, f"-data={profile}", *layout)
    return output
