"""A sample at each instruction that a program runs, with the callers that its calls really left."""

import os
import re
import struct
from typing import NamedTuple

from reperf.perfdata.constants import Feature, SampleType
from reperf.unwind.arch import X86_64
from support.perfdata_builder import BASIC, PerfDataBuilder
from support.programs import compile_program
from support.tools import reperf, run

_COPY_SIZE, _DEEPEST = 16384, 32
_STEP = struct.Struct(f"20Q Q {_DEEPEST}Q Q {_COPY_SIZE}s")
# It steps from an int3 until the function of that returns, and writes a step for each new address.
_TRACER = r"""
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>
struct { unsigned long registers[20], depth, returns[DEEPEST], size; char stack[COPY_SIZE]; } step;
static char seen[1 << 24];
int main(int count, char **words) {
    int status, child = fork();
    if (!child) ptrace(PTRACE_TRACEME, 0, 0, 0), execv(words[1], words + 1), _exit(1);
    wait(&status), ptrace(PTRACE_CONT, child, 0, 0), wait(&status);
    char text[64];
    sprintf(text, "cat /proc/%d/maps >&2", child);
    if (!WIFSTOPPED(status) || system(text)) return 1;
    sprintf(text, "/proc/%d/mem", child);
    int memory = open(text, O_RDONLY), has_called = 0;
    for (struct user_regs_struct r; !ptrace(PTRACE_GETREGS, child, 0, &r);) {
        if (has_called && step.depth == DEEPEST) return 1;
        if (has_called) pread(memory, &step.returns[step.depth++], 8, r.rsp);
        if (!seen[r.rip % sizeof seen]) {
            unsigned long in_order[] = {
                r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip, r.eflags, r.cs, r.ss,
                r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
            memcpy(step.registers, in_order, sizeof in_order);
            step.size = pread(memory, step.stack, COPY_SIZE, r.rsp) & ~7;
            seen[r.rip % sizeof seen] = fwrite(&step, sizeof step, 1, stdout);
        }
        unsigned char code[8], *op = code;
        pread(memory, code, sizeof code, r.rip);
        while (*op == 0xf2 || *op == 0xf3 || *op == 0x3e || *op == 0x67 || *op >> 4 == 4) op++;
        has_called = *op == 0xe8 || (*op == 0xff && (op[1] >> 3 & 7) == 2);
        if (*op == 0xc3 && !step.depth--) return ptrace(PTRACE_KILL, child, 0, 0);
        ptrace(PTRACE_SINGLESTEP, child, 0, 0), wait(&status);
    }
    return 1;
}
"""


class Step(NamedTuple):
    address: int
    true_callers: list[int]  # return addresses, up to the function with the int3
    callers: list[int]  # as reperf has them, up to the root
    is_whole: bool


def single_steps(program):
    """For an x86-64 program. Stepping begins at its `int3`."""
    sizes = f"-DCOPY_SIZE={_COPY_SIZE}", f"-DDEEPEST={_DEEPEST}"
    tracer = compile_program(program.with_name("tracer"), _TRACER, "-w", *sizes)
    traced = run(tracer, program, text=False)
    data = PerfDataBuilder(
        BASIC | SampleType.CALLCHAIN | SampleType.REGS_USER | SampleType.STACK_USER,
        sample_regs_user=X86_64.register_mask,
        sample_stack_user=_COPY_SIZE,
    )
    data.now = 2**62  # after the program was written
    data.text_feature(Feature.HOSTNAME, os.uname().nodename)
    data.text_feature(Feature.OSRELEASE, os.uname().release)
    for *numbers, path in re.findall(r"(\w+)-(\w+) ..x. (\w+) .* (/.*)", traced.stderr.decode()):
        start, end, offset = (int(number, 16) for number in numbers)
        data.mmap(7, start, path, size=end - start, offset=offset)
    truths = []
    for *words, size, stack in _STEP.iter_unpack(traced.stdout):
        registers, (depth, *returns) = words[:20], words[20:]
        data.sample(7, registers[X86_64.perf_pc], chain=[], registers=registers, stack=stack[:size])
        truths.append(returns[:depth][::-1])
    path = data.write(program.with_name("steps.data"))
    text = reperf("script", "--no-inline", "-F", "ip,unwind", "-i", path).stdout
    steps = []
    for truth, lines in zip(truths, text.strip("\n").split("\n\n"), strict=True):
        address, *calls = (int(each, 16) for each in re.findall(r"(?m)^\s+(\w+)", lines))
        steps.append(Step(address, truth, [call + 1 for call in calls], "root" in lines))
    return steps
