"""Runs a program under gdb with a breakpoint for each planned probe, so that none is added."""

import re

from reperf.kernel.probes.addresses import ProbedBinary
from reperf.kernel.probes.installed import plan_events
from reperf.kernel.probes.syntax import parse_probe
from reperf.objects.options import SymbolOptions
from support.tools import run, tool

_TYPES = {"8": "char", "16": "short", "32": "int", "64": "long"}


def plan(program, text):
    events = plan_events(parse_probe(text), ProbedBinary(str(program), SymbolOptions()))
    return [probe.definition for probes in events for probe in probes]


def hits(program, *probes):
    """For each probe, the values that it fetches at each hit. For x86-64."""
    main = plan(program, "main")[0].rpartition(":")[2]
    script = ["starti", "set language c", f"set $base = (long)&main - {main}"]
    for number, text in enumerate(probes):
        for definition in plan(program, text):
            _, place, *arguments = definition.split()
            values = "".join(f", {_value(each.partition('=')[2])}" for each in arguments)
            layout = f"hit {number}{' %ld' * len(arguments)}"
            script.append(f'dprintf *$base + {place.rpartition(":")[2]}, "{layout}\\n"{values}')
    commands = [f"-ex={line}" for line in (*script, "continue")]
    output = run(tool("gdb"), "-nx", "-batch", *commands, program).stdout
    found = [[] for _ in probes]
    for number, values in re.findall(r"^hit (\d+)(.*)", output, re.MULTILINE):
        found[int(number)].append(tuple(map(int, values.split())))
    return found


def _value(argument):
    operand, _, kind = argument.rpartition(":")
    if field := re.fullmatch(r"b(\d+)@(\d+)/\d+", kind):
        return f"{_word(operand)} >> {field[2]} & {(1 << int(field[1])) - 1}"
    sign = "signed" if kind[0] == "s" else "unsigned"
    return f"(long)({sign} {_TYPES[kind[1:]]}){_word(operand)}"


def _word(operand):
    if found := re.fullmatch(r"([-+]\d+)\((.*)\)", operand):
        return f"*(long *)({_word(found[2])} {found[1]})"
    if operand[0] == "@":
        return f"*(long *)($base {operand[1:]})"
    if operand[0] == "%":
        return f"(long)$r{operand[1:].removeprefix('r')}"
    return f"({operand[1:]})"
