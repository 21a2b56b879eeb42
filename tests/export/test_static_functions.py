"""Two source files may each have a static function of the same name."""

import json
from pathlib import Path

import pytest
from support.programs import compile_program
from support.tools import reperf

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("can_record")]

WORK = """
static volatile long sink;
static __attribute__((noinline)) void work(void) { for (long i = 0; i < 50000000; i++) sink += i; }
"""


@pytest.mark.parametrize("kind", ["noinline", "always_inline"])
def test_firefox_gives_each_its_own_file_and_lines(tmp_path, kind):
    work = WORK.replace("noinline", kind)
    (other := tmp_path / "other.c").write_text(f"\n\n{work} void other(void) {{ work(); }}")
    source = f"{work} void other(void); int main(void) {{ work(); other(); }}"
    data = tmp_path / "perf.data"
    reperf("record", "-g", "-o", data, compile_program(tmp_path / "app", source, other))
    (thread,) = json.loads(reperf("export", "--format", "firefox", "-i", data).stdout)["threads"]
    texts, functions, frames = thread["stringArray"], thread["funcTable"], thread["frameTable"]
    places = {
        (Path(texts[functions["fileName"][function]]).name, line)
        for function, line in zip(frames["func"], frames["line"], strict=True)
        if texts[functions["name"][function]] == "work"
    }
    assert places == {("app.c", 3), ("other.c", 5)}
