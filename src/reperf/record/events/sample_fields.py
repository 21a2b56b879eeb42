"""Asks for the fields of a sample that take more than a bit: stacks, branches and registers."""

import os

from reperf.errors import ReperfError, UsageError
from reperf.kernel.refusals import HARMLESS, open_error
from reperf.kernel.variants import ARM64_VECTOR_LENGTH
from reperf.objects.elf.file import EM_AARCH64
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import (
    ARM64_LINK_REGISTER,
    AttrFlag,
    BranchSampleType,
    EventType,
    SampleType,
)
from reperf.record.options import CallGraph, RecordOptions
from reperf.unwind.arch import architecture, machine_of_uname

_LBR_CALL_STACK = (
    BranchSampleType.USER
    | BranchSampleType.CALL_STACK
    | BranchSampleType.NO_FLAGS
    | BranchSampleType.NO_CYCLES
    | BranchSampleType.HW_INDEX
)
# The kernel cuts a stack copy to fit its record, but leaves no room for the registers after it.
_STACK_SIZE_BEFORE_REGISTERS = 56 << 10


def with_all_weights(fields: SampleType) -> SampleType:
    """On x86 an instruction's own latency comes only in the newer form of the field."""
    if SampleType.WEIGHT not in fields or os.uname().machine != "x86_64":
        return fields
    if open_error(HARMLESS._replace(sample_type=SampleType.WEIGHT_STRUCT)):
        return fields
    return (fields ^ SampleType.WEIGHT) | SampleType.WEIGHT_STRUCT


def with_registers(attr: EventAttr, options: RecordOptions) -> EventAttr:
    if options.user_registers:
        attr = attr._replace(
            sample_type=attr.sample_type | SampleType.REGS_USER,
            sample_regs_user=attr.sample_regs_user | options.user_registers,
        )
    if options.interrupt_registers:
        attr = attr._replace(
            sample_type=attr.sample_type | SampleType.REGS_INTR,
            sample_regs_intr=options.interrupt_registers,
            sample_stack_user=min(attr.sample_stack_user, _STACK_SIZE_BEFORE_REGISTERS),
        )
    return attr


def with_branches(attr: EventAttr, kinds: BranchSampleType) -> EventAttr:
    fields = attr.sample_type | SampleType.BRANCH_STACK
    return attr._replace(sample_type=fields, branch_sample_type=kinds)


def with_call_graph(attr: EventAttr, call_graph: CallGraph) -> EventAttr:
    if call_graph.mode == "no":
        return attr
    attr = attr._replace(
        sample_type=attr.sample_type | SampleType.CALLCHAIN,
        sample_max_stack=attr.sample_max_stack or call_graph.max_frames,
    )
    machine = machine_of_uname(os.uname().machine)
    if call_graph.mode == "lbr":
        if attr.branch_sample_type:
            raise UsageError("--call-graph lbr needs the branch hardware that -b and -j take")
        return with_branches(attr, _LBR_CALL_STACK)
    if call_graph.mode in ("auto", "dwarf"):
        table = architecture(machine)
        if table is None:
            raise ReperfError(f"--call-graph dwarf does not work on {os.uname().machine}")
        may_have_sve = machine == EM_AARCH64 and attr.type != EventType.SOFTWARE
        return attr._replace(
            sample_type=attr.sample_type | SampleType.REGS_USER | SampleType.STACK_USER,
            sample_regs_user=table.register_mask | (ARM64_VECTOR_LENGTH if may_have_sve else 0),
            sample_stack_user=call_graph.stack_size,
            # Where the copy ends, the frame pointers may lead on.
            flags=attr.flags
            | (0 if call_graph.mode == "auto" else AttrFlag.EXCLUDE_CALLCHAIN_USER),
        )
    if machine == EM_AARCH64:  # a leaf's caller is in no frame record
        fields = attr.sample_type | SampleType.REGS_USER
        return attr._replace(sample_type=fields, sample_regs_user=ARM64_LINK_REGISTER)
    return attr
