"""Stacks at every instruction of a stripped program, judged by single-stepping it."""

import platform

import pytest
from support.programs import compile_program
from support.single_steps import single_steps

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the programs are for x86-64"),
]

# Its callers have frame pointers, so a guess by that register would skip one. It leaves return
# addresses all over the stack first, so a wrong frame would find one.
CALLERS = r"""
#define KEEP __attribute__((noinline))
static volatile int sink;
void subject(int n);
KEEP void litter(void) {
    void *volatile words[200];
    for (int i = 0; i < 200; i++) words[i] = __builtin_return_address(0);
}
KEEP void inner(int n) { volatile char sized[n]; sized[0] = 0; litter(); subject(n); sink++; }
KEEP void outer(int n) { volatile char sized[n]; sized[0] = 0; inner(n); sink++; }
int main(int n, char **words) { __asm__ volatile("int3"); outer(n); return sink; }
"""

REALIGNED = r"""
KEEP int use(volatile char *a, volatile char *b) { return *a + *b; }
KEEP void subject(int n) {
    volatile char aligned[64] __attribute__((aligned(64))), sized[n];
    sink = use(aligned, sized) + n;
}
"""

IN_LIBC = r"""
#include <stdio.h>
#include <stdlib.h>
static int compare(const void *a, const void *b) { return *(char *)a - *(char *)b; }
KEEP void subject(int n) {
    char *text = malloc(99);
    qsort(text, snprintf(text, 99, "%g %s", n / 3.0, "text"), 1, compare);
    free(text);
}
"""

ASSEMBLY = {
    "calls without a frame": ("nop; call 1f; nop; call 2f; ret; 1: call 2f; nop; ret; 2: nop; ret"),
    "old stack in a scratch register": (
        "nop; mov %rsp,%rcx; and $-32,%rsp; sub $96,%rsp; call 1f; nop; mov %rcx,%rsp; ret;"
        "1: nop; ret"
    ),
    "old stack in a saved register": (
        "push %rbp; push %r14; mov %rsp,%r14; and $-32,%rsp; xor %ebp,%ebp; call 1f; mov %r14,%rsp;"
        "pop %r14; pop %rbp; ret; 1: nop; ret"
    ),
    "old stack under the frame pointer": (
        "push %rbp; mov %rsp,%rax; sub $4,%rsp; and $-32,%rsp; mov %rax,(%rsp); mov %rsp,%rbp;"
        "push %rbx; call 1f; pop %rbx; mov %rbp,%rsp; pop %rsp; pop %rbp; ret; 1: nop; ret"
    ),
    "old stack in the frame": (
        "push %rbp; xor %ebp,%ebp; mov %rsp,%rax; and $-32,%rsp; sub $96,%rsp; mov %rax,88(%rsp);"
        "call 1f; mov 88(%rsp),%rsp; pop %rbp; ret; 1: nop; ret"
    ),
    "a jump through a register": (
        "lea 2f(%rip),%r8; call 1f; nop; jmp *%r8; 2: call 1f; nop; ret; 1: nop; ret"
    ),
    "an indirect call": ("push %rbx; lea 1f(%rip),%rax; call *%rax; pop %rbx; ret; 1: nop; ret"),
    "a table in a frame": (
        "push %rbx; lea 2f(%rip),%rbx; call 1f; jmp *%rbx; 2: nop; pop %rbx; ret; 1: nop; ret"
    ),
}


def faults(folder, source):
    """The addresses with a wrong caller, and those with too few."""
    program = compile_program(folder / "app", CALLERS + source, "-s", "-Wl,-z,lazy")
    steps = single_steps(program)
    outermost = steps[0].callers
    assert steps[0].is_whole and max(len(step.true_callers) for step in steps) > 3
    wrong, cut = [], []
    for step in steps:
        truth = step.true_callers + outermost
        if step.callers != truth[: len(step.callers)]:
            wrong.append(hex(step.address))
        elif step.callers != truth or not step.is_whole:
            cut.append(hex(step.address))
    return wrong, cut


@pytest.mark.parametrize("source", [REALIGNED, IN_LIBC], ids=["realigned", "libc"])
def test_compiled_code(tmp_path, source):
    assert faults(tmp_path, source) == ([], [])


@pytest.mark.parametrize("code", ASSEMBLY.values(), ids=ASSEMBLY)
def test_assembly_without_rules(tmp_path, code):
    padding = ".skip 128, 0xcc"  # or it would be next to the entry code
    source = f'__asm__(".pushsection .text; {padding}; subject: {code}; .popsection");'
    assert faults(tmp_path, source) == ([], [])
