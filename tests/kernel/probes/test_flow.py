"""Which instruction can run before which. The labels of the assembler say where each is."""

import pytest
from support.objects import open_object
from support.programs import compile_program, symbol_addresses
from support.tools import refusal

from reperf.kernel.probes.flow import predecessors
from reperf.objects.elf.file import EM_X86_64


@pytest.mark.parametrize(
    ("text", "sources"),
    [
        ("a: nop; here: dec %eax; b: loop here; ret", "ab"),
        ("a: jrcxz here; ret; here: ret", "a"),
        ("a: jz here; b: int3; here: ret", "ab"),
        ("a: jz here; ret; int3; here: ret", "a"),
        ("a: jz here; hlt; here: ret", "a"),
        ("jmp 2f; 1: a: nop; here: dec %eax; 2: jnz 1b; ret", "a"),
    ],
)
def test_what_leads_to_an_instruction(tmp_path, text, sources):
    library = compile_program(tmp_path / "lib.so", f"f: {text}; end:\n", "-shared", suffix=".s")
    at = symbol_addresses(library)
    found = predecessors([(at["f"], at["end"])], open_object(library), EM_X86_64)
    assert sorted(found[at["here"]]) == [at[label] for label in sources]


def test_a_loop_instruction_that_leads_to_the_entry_is_seen(tmp_path):
    source = ".type f, @function; f: inc %eax; loop f; ret; .size f, . - f\n"
    library = compile_program(tmp_path / "lib.so", source, "-shared", suffix=".s")
    assert "on each turn" in refusal("probe", "-x", library, "-D", "f")
