"""A probe fetches what the program itself sees. gdb stands in for the kernel."""

import pytest
from support.breakpoints import hits
from support.programs import compile_program
from support.tools import refusal, reperf, run

pytestmark = pytest.mark.heavy

MARKED = r"""#include <stdio.h>
#include <sys/sdt.h>
%s int total = %d;
void *%s_total = &total;
__attribute__((noipa)) %s void mark_%s(void) { DTRACE_PROBE1(app, %s, total); printf("%%d ", total); }
__attribute__((constructor)) void call_%s(void) { mark_%s(); }
"""
NAMES = ("one", "two", "three")


def namesakes(folder, storage, *flags):
    """Three files, each called util.c, and each with its own `total`."""
    sources = []
    for number, name in enumerate(NAMES, 1):
        (folder / name).mkdir()
        sources.append(folder / name / "util.c")
        kind = "static" if number < 3 else ""
        sources[-1].write_text(MARKED % (kind, 111 * number, name, storage, *[name] * 4))
    return compile_program(folder / "app", "int main(void) { return 0; }", *sources, *flags)


@pytest.mark.parametrize(
    ("storage", "flags"),
    [
        ("", "-g"),
        ("static", "-g0"),
        ("static", "-g0 -fvisibility=hidden"),
        ("static", "-g0 -fuse-ld=gold"),
    ],
)
def test_a_marker_reads_the_variable_of_its_own_file(tmp_path, storage, flags):
    program = namesakes(tmp_path, storage, *flags.split())
    printed = [[(int(word),)] for word in run(program).stdout.split()]
    assert hits(program, *(f"sdt_app:{name}" for name in NAMES)) == printed


@pytest.mark.parametrize("flags", ["-g0", "-g1", "-g0 -Wl,-x", "-Wl,-x"])
def test_a_markers_variable_that_could_be_another_files_is_left_out(tmp_path, flags):
    program = namesakes(tmp_path, "", *flags.split())
    result = reperf("probe", "-x", program, "-D", "sdt_app:two")
    assert "arg1" not in result.stdout
    assert "which 'total' it is" in result.stderr
