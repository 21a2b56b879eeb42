import re
import string

import pytest
from support.elf_builder import LOCAL, NOTYPE, WEAK, ElfBuilder
from support.objects import linker_flags, names_at, open_object
from support.programs import compile_program
from support.tools import run, shared, tool

from reperf.objects.elf.file import EM_ARM
from reperf.objects.symbols.demangle import Demangler
from reperf.optional import Library


def opened(builder, tmp_path, **options):
    return open_object(builder.write(tmp_path / "app"), **options)


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("bits", [32, 64])
def test_symbol_covers_its_own_bytes_only(tmp_path, bits, big_endian):
    builder = ElfBuilder(bits=bits, big_endian=big_endian, base=0x400000)
    builder.function("static", 0x401000, 16).function("exported", 0x401020, 8, dynamic=True)
    code = opened(builder, tmp_path)
    expected = [None, "static", "static", None, "exported", None]
    assert names_at(code, 0xFFF, 0x1000, 0x100F, 0x1010, 0x1027, 0x1028) == expected
    assert code.symbol_at(0x1021) == ("exported", 0x1020, 8)
    assert code.code(0x1000, 2) == b"\xcc\xe8"


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        ({"name": "_sized"}, {"name": "unsized", "size": 0}),
        ({"name": "_typed"}, {"name": "untyped", "kind": NOTYPE}),
        ({"name": "_local", "binding": LOCAL}, {"name": "weak_one", "binding": WEAK}),
        ({"name": "_global"}, {"name": "local_one", "binding": LOCAL}),
        ({"name": "malloc"}, {"name": "__libc_malloc"}),
        ({"name": "cfree"}, {"name": "free"}),
    ],
)
def test_choice_among_aliases(tmp_path, winner, loser):
    code = opened(ElfBuilder().function(at=0x1000, **loser).function(at=0x1000, **winner), tmp_path)
    assert names_at(code, 0x1004) == [winner["name"]]
    assert code.find_symbols(loser["name"]) == [(winner["name"], 0x1000, 16)]


def test_nested_symbols_and_labels(tmp_path):
    builder = ElfBuilder().function("outer", 0x1000, 0x40).function("inner", 0x1010, 8)
    builder.function("label", 0x1030, 0, kind=NOTYPE).function("unsized", 0x1050, 0)
    builder.function("last", 0x1080, 0)
    found = names_at(opened(builder, tmp_path), 0x1012, 0x1020, 0x1038, 0x1048, 0x107F, 0x1200)
    assert found == ["inner", "outer", "label", None, "unsized", None]


def test_mapping_symbols_and_the_thumb_bit_are_ignored(tmp_path):
    builder = ElfBuilder(bits=32, machine=EM_ARM).function("thumb", 0x1001, 0x20)
    for at, name in ((0x1000, "$t"), (0x1008, "$d"), (0x1010, "$xrv64i2p1"), (0x1018, ".L3")):
        builder.function(name, at, 0, kind=NOTYPE, binding=LOCAL)
    code = opened(builder, tmp_path)
    assert {code.symbol_at(at) for at in range(0x1000, 0x1020, 4)} == {("thumb", 0x1000, 0x20)}


def test_finding_a_function_by_the_name_that_a_user_types(tmp_path):
    builder = ElfBuilder().function("_ZN2ns4workIiEEvT_", 0x1000).function("run@@V2", 0x1010)
    code = opened(builder, tmp_path)
    for name in ("_ZN2ns4workIiEEvT_", "void ns::work<int>(int)", "ns::work"):
        assert code.find_symbols(name) == [("void ns::work<int>(int)", 0x1000, 16)]
    assert [symbol.offset for symbol in code.find_symbols("run")] == [0x1010]
    assert code.find_symbols("work2") == []
    assert [symbol.name for symbol in code.functions()] == ["void ns::work<int>(int)", "run@@V2"]
    assert names_at(opened(builder, tmp_path, demangle=False), 0x1000) == ["_ZN2ns4workIiEEvT_"]


CALLER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
void *volatile kept;
int main(int count, char **words) {
    kept = free;  /* its stub then goes in .plt.got */
    free(malloc(count));
    puts(words[0]);
    return strlen(words[0]) + 1;
}
"""


@pytest.mark.heavy
@pytest.mark.parametrize("bits", ["-m64", "-m32"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_each_call_lands_in_the_stub_of_its_function(tmp_path, linker, bits):
    flags = {"bfd": "-Wl,-z,ibtplt", "lld": "-Wl,-z,force-ibt"}.get(linker, "-Wl,-z,now")
    layouts = [["-pie"], ["-pie", flags], ["-no-pie", "-fno-pie"], ["-static"]]
    if linker == "lld":
        bases = (["-pie"], ["-pie", "-Wl,-z,now"], ["-no-pie", "-fno-pie"])
        layouts += [[*base, "-Wl,-z,retpolineplt"] for base in bases]
    for layout in layouts:
        options = (bits, "-fno-builtin", *linker_flags(linker), *layout)
        program = compile_program(tmp_path / "app", CALLER, *options)
        listing = run(tool("objdump"), "--disassemble=main", program).stdout
        code = open_object(program)
        targets = [code.offset_of(int(at, 16)) for at in re.findall(r"call +([0-9a-f]+) ", listing)]
        called = [name for name in names_at(code, *targets) if "pc_thunk" not in name]
        if layout == ["-static"]:
            assert re.fullmatch(r"_*strlen(_ifunc)?(@plt)?", called[-1])
        else:
            assert called == ["malloc@plt", "free@plt", "puts@plt", "strlen@plt"], layout


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("target", "call", "flags"),
    [
        ("aarch64", "bl", []),
        ("aarch64", "bl", ["-z", "force-bti"]),
        ("armv7", "bl", []),
        ("riscv64", "call", []),
        ("s390x", "brasl %r14,", []),
    ],
)
def test_stubs_of_other_architectures(tmp_path, target, call, flags):
    suffix = "@PLT" if target == "s390x" else ""
    source, unlinked, library = tmp_path / "a.s", tmp_path / "a.o", tmp_path / "a.so"
    prologue = ".option relax\n" if target == "riscv64" else ""
    source.write_text(f"{prologue}{call} first{suffix}\n{call} second{suffix}\n")
    run(tool("llvm-mc-19"), f"-triple={target}-linux", "-filetype=obj", source, "-o", unlinked)
    run(tool("ld.lld-19"), "-shared", *flags, unlinked, "-o", library)
    listing = run(tool("llvm-objdump-19"), "-d", "-j", ".text", library).stdout
    code = open_object(library)
    targets = [code.offset_of(int(at, 16)) for at in re.findall(r"\s0x([0-9a-f]+)", listing)]
    assert [code.symbol_at(at)[:2] for at in targets] == list(
        zip(["first@plt", "second@plt"], targets, strict=True)
    )


@pytest.mark.parametrize("build", ["arm64/dwarf", "armhf/exidx", "riscv64/dwarf", "s390x/dwarf"])
def test_stubs_that_gnu_ld_made_for_other_architectures(build):
    machine, name = build.split("/")
    code = open_object(shared(f"recordings/foreign/{machine}/symfs/opt/demo/{name}/demo"))
    stubs = [code.find_symbols(f"{name}@plt") for name in ("qsort", "level3", "clock_gettime")]
    assert [len(found) for found in stubs] == [1, 1, 1]


@pytest.mark.parametrize(
    "name",
    [
        "_ZNSt6vectorIiSaIiEE9push_backERKi",
        "_ZN2ns4workIiEEvT_.isra.0.cold",
        "_Z3genPZ3genvE13_Z3genv.Frame.actor.cold",
        "_Z3genPZ3genvE13_Z3genv.Frame",
        "_ZZ4mainENKUliE0_clEi",
        "_ZZZ4mainENKUlvE_clEvENKUlPFviEE_clES1_",
        "_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc",
        "_ZStrsIcSt11char_traitsIcEERSt13basic_istreamIT_T0_ES6_RS3_",
        "_ZN12_GLOBAL__N_11fB5cxx11EDn",
        "_ZN1aUt_1fEv",
        "_ZGTtNSt11logic_errorC1EPKc",
        "_Zjunk",
        "_ZltIiEbT_1A",
        "_ZltIiEb3srcT_",  # this one goes to LLVM's demangler
        "_ZlsIiEb3srcT_",
        "_ZGTt3srcPKc.part.0",
        "_Z3srcPZ3srcvE13_Z3srcv.Frame.actor.cold",
        "_Z3srcPZ3srcvE13_Z3srcv.Frame",
        "_ZNK1KcvSt6vectorIiSaIiEEEv",
        "_ZZZ4mainENK3$_0clIiEEDaT_ENKUliiE_clEii",
        "_ZZ3runvENKUlT_E1_clIiEEDaS_",
        "_Z1fIJicEEvDpFvT_DpFvT_EE",
    ],
)
def test_cpp_names_are_spelled_as_by_gnu(name):
    assert Demangler()(name) == run(tool("c++filt"), "-i", name).stdout.strip()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "_ZN39_$LT$r..W$LT$T$GT$$u20$as$u20$r..Go$GT$2go17h0123456789abcdefE",
            "<r::W<T> as r::Go>::go",
        ),
        (
            "_ZN1r4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.12",
            "r::main::{{closure}}",
        ),
        ("_RNCNvCs1234_1r4main0B3_.llvm.12", "r::main::{closure#0}"),
        ("_Z1fv@@V1", "f()@@V1"),
        (
            "_Z10multiple_pILj1EljEN10if_nonpolyIT1_bXsr15poly_int_traitsIS1_E7is_polyEE4typeE"
            "RK12poly_int_podIXT_ET0_ES1_",
            "multiple_p<1u, long, unsigned int>",
        ),
    ],
)
def test_rust_and_odd_names(name, text):
    assert Demangler()(name) == text


def test_name_that_would_fill_memory_stays_mangled():
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    name = "_Z1f1AIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits[:24])
    assert Demangler()(name) == name


def test_template_parameters_that_would_fill_memory_stay_mangled():
    name = "_Z" + "1fIL_Z" * 14 + "1fIiE" + "vT_T_EE" * 14 + "v"
    assert Demangler()(name) == name


@pytest.mark.parametrize(
    "parameters", ["DpFvT_" * 12 + "E" * 12, "DT" + "clfp_spcvT_" * 12 + "fp_" + "E" * 13]
)
def test_pack_expansions_that_would_fill_memory_stay_mangled(parameters):
    name = f"_Z1fIJ{'i' * 10}EEv{parameters}"
    assert Demangler()(name) == name


def test_a_damaged_name_on_which_gnus_demangler_hangs_stays_unparsed():
    assert Demangler()("_Z1fIiEN1AIXsr1BITDpE5valueEvE4typeEv").startswith(("_Z1f", "f<int>"))


@pytest.mark.parametrize(("levels", "is_demangled"), [(7, True), (18, False)])
def test_rust_name_that_would_fill_memory_stays_mangled(levels, is_demangled):
    digits = string.digits + string.ascii_letters
    body, last = "IC1aThhE", 4
    for _ in range(levels):
        reference = "B" + "".join(digits[digit] for digit in divmod(last - 1, 62)) + "_"
        body, last = f"{body}T{reference * 2}E", len(body)
    assert Demangler()(f"_R{body}E").startswith("a::<(u8, u8), ((u8, u8), (") == is_demangled


def test_without_the_demangler_names_stay_mangled_with_one_note(monkeypatch, caplog):
    caplog.set_level("INFO", "reperf")
    monkeypatch.setattr(
        "reperf.objects.symbols.demangle.DEMANGLER", Library("", "absent_", "pycxxfilt")
    )
    names = ["main", "_Z1fv", "_Z1gv", "_ZN1r4main17h0123456789abcdefE"]
    assert list(map(Demangler(), names)) == names
    assert caplog.messages == ["C++ and Rust names stay mangled: pip install pycxxfilt"]
