"""Recordings made on other architectures, judged by their programs' true call chains."""

import re

import pytest
from support.stacks import in_function, named_stacks, share
from support.tools import shared

from reperf.unwind.outcome import StopReason

DWARF = ["arm64/dwarf", "arm64/dwarf8k", "arm64/pac", "arm64/pac8k", "armhf/exidx"]
DWARF += ["armhf/debugframe", "s390x/dwarf", "riscv64/dwarf"]
CHAINS = {
    "spin": r"spin level3 level2 level1 main ",
    "compare_spin": r"compare_spin compare (\S* )+sort_path main ",
    "signal_spin": r"signal_spin on_signal \S* (wait_signal|setitimer) signal_path main ",
}


def foreign_stacks(name):
    data = shared(f"recordings/foreign/{name}.data")
    return named_stacks(data, symfs=str(data.parent / "symfs"))


def follows(leaf):
    return lambda stack: re.match(CHAINS[leaf], " ".join(stack.names) + " ")


@pytest.mark.parametrize("name", DWARF)
def test_stacks_have_their_true_chain(name):
    stacks = foreign_stacks(name)
    for leaf in ("spin", "compare_spin"):
        assert share(in_function(stacks, leaf), follows(leaf)) >= 0.98
    signals = in_function(stacks, "signal_spin")
    if name in ("arm64/dwarf", "arm64/pac"):  # the kernel's frame alone outgrows these copies
        for stack in signals:
            assert stack.names[3:] == ("wait_signal", "signal_path")
            assert stack.stop is StopReason.STACK_TOO_SMALL
    else:
        assert share(signals, follows("signal_spin")) >= 0.98


def test_a_frame_pointer_chain_gets_its_leaf_caller_from_the_link_register():
    stacks = foreign_stacks("arm64/fp")
    for leaf in ("spin", "compare_spin"):
        assert share(in_function(stacks, leaf), follows(leaf)) >= 0.98
    for stack in in_function(stacks, "__kernel_clock_gettime"):  # the vdso has no rules
        assert stack.names[1:3] == ("clock_gettime", "clock_path")
    for stack in in_function(stacks, "signal_spin"):
        assert stack.names[:2] == ("signal_spin", "on_signal")
        assert "main" in stack.names


@pytest.mark.parametrize("name", ["arm64/dwarf8k", "armhf/exidx", "armhf/debugframe"])
def test_a_vdso_and_a_libc_without_tables_lose_no_frame(name):
    stacks = [stack for stack in foreign_stacks(name) if "clock_gettime" in stack.names[0]]
    assert any(stack.guessed for stack in stacks)
    for stack in stacks:
        assert "clock_gettime clock_path" in " ".join(stack.names)
