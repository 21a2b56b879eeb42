import pickle
import struct
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.programs import compile_program
from support.tools import run
from support.tracefs import format_file, tracing_data

from reperf.errors import CorruptInput, LimitExceeded
from reperf.tracepoints.data import MAX_FORMAT_SIZE, parse_tracing_data

FIELDS = (
    ("int common_pid", 0, 4, 1),
    ("int i", 4, 4, 1),
    ("unsigned long ul", 8, 8, 0),
    ("short s", 16, 2, 1),
    ("u8 byte", 18, 1, 0),
    ("bool yes", 19, 1, 0),
    ("unsigned int u", 20, 4, 0),
    ("char comm[8]", 24, 8, 0),
    ("__data_loc char[] name", 32, 4, 0),
    ("__rel_loc u16[] pair", 36, 4, 0),
    ("void * where", 40, 8, 0),
)
PAIRS = (
    "i=-7 ul=18446744073709551600 s=-2 byte=200 yes=1 u=3000000000 comm=cat name=/etc "
    "pair=ARRAY[1, 515] where=0x1234"
)


def record(order="<", comm=b"cat"):
    numbers = (9, -7, 2**64 - 16, -2, 200, 1, 3_000_000_000)
    places = (5 << 16 | 48, 4 << 16 | 14)
    return struct.pack(f"{order}iiQhBBI8sIIQ6sHH", *numbers, comm, *places, 0x1234, b"/etc", 1, 515)


def event(print_format, fields=FIELDS, **layout):
    return parse_tracing_data(tracing_data(format_file(print_format, *fields), **layout), "x")[7]


C_CASES = [
    '"%d %u %x %X %o", REC->i, REC->i, REC->i, REC->u, REC->byte',
    '"%ld %lu %llx %zu", (long)REC->i, REC->ul, (unsigned long long)REC->s, REC->ul',
    '"%05u|%ld|%hx|%hhd|%12d.", REC->i, REC->ul, REC->s, REC->byte, REC->u',
    '"%04d %016lX %hho", REC->i, (long)REC->ul, REC->comm[1]',
    '"%hd %hu %hhd %hhx", REC->u, REC->s, REC->byte, REC->i',
    '"[%5d|%-5d|%05d|%+d|% d|%.3d|%8.3d|%.0d]", REC->i, REC->i, REC->i, 3, 3, REC->i, 4, 0',
    '"%#x %#x %#010x %#o %#X %08lx %-#6x|", 0, REC->byte, REC->byte, 8, 255, REC->ul, 1',
    '"%*d|%*d|%.*s|%6s|%-6s|%.2s", 4, 1, -4, 1, 2, REC->comm, REC->comm, "a", "abc"',
    "\"%c%c 100%%\", REC->yes ? 'y' : 'n', REC->comm[1]",
    '"%d %d %d", REC->i / 2, REC->i % 2, REC->i >> 1',
    '"%d %d %d", REC->i < REC->u, REC->i < REC->s, REC->ul == -16',
    '"%lu %lu", (unsigned long)(REC->u + REC->u), REC->u + 3000000000',
    '"%d %d", 1 + 2 * 3 - 4 - 1, 1 | 2 ^ 3 & 4 << 1',
    '"%d", REC->byte < (9 < 10 ? 9 : 10)',
    '"%d %d %d %lx", !REC->i, ~REC->byte, -REC->byte, ~0UL >> 4',
    '"%s", REC->i > 0 ? "up" : REC->s && REC->byte || 0 ? "down" "ward" : "flat"',
    '"%ld %d", REC->yes ? REC->i : REC->u + 0L, REC->byte ?: 5',
    '"%zu %zu %d", sizeof(unsigned short), sizeof(REC->comm), (signed char)REC->byte',
    '"%d %d", __builtin_bswap16(REC->byte), ((unsigned char *)REC->comm)[2]',
    '"%p %p \\"q\\"", REC->where, (void *)0',
]


def test_formats_print_as_a_c_program_prints_them(tmp_path):
    source = """#include <stdio.h>
        struct { int i; unsigned long ul; short s; unsigned char byte; _Bool yes; unsigned u;
                 char comm[8]; void *where; }
            entry = {-7, -16, -2, 200, 1, 3000000000, "cat", (void *)0x1234}, *REC = &entry;
        int main(void) {"""
    source += "".join(f'printf({case}); puts("");\n' for case in C_CASES) + "}"
    expected = run(compile_program(tmp_path / "oracle", source, "-w")).stdout.splitlines()
    assert [event(case).text(record()) for case in C_CASES] == expected


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("print_format", "expected"),
    [
        ('"%s %u", __get_str(name), __get_dynamic_array_len(name)', "/etc 5"),
        ('"%s", __print_flags(REC->byte, "|", {0x48, "AB"}, {8, "B"}, {1, "C"})', "AB|0x80"),
        ('"<%s>", __print_flags(0, "|", {UNKNOWN, "A"}, {0, "NONE"})', "<>"),
        ('"%s", __print_flags(REC->yes, "|", {1 << UNKNOWN, "A"}, { })', "0x1"),
        ('"%s", __print_symbolic(REC->i, {1, "one"}, {-7, "E2BIG"}, {-1, ((void *)0)})', "E2BIG"),
        ('"%s", __print_symbolic(REC->byte, {UNKNOWN, "a"})', "0xc8"),
        ('"%s %s", __print_hex(REC->comm, 2), __print_hex_str(REC->comm, 3)', "63 61 636174"),
        ('"%s", __print_array(__get_rel_dynamic_array(pair), 2, sizeof(u16))', "{0x1,0x203}"),
        ('"%s", __print_dynamic_array(pair, 2)', "{0x1,0x203}"),
        ('"%*pbl %*pb", 8, &REC->ul, 36, &REC->ul', "4-7 f,fffffff0"),
        ('"%*phC", 3, REC->comm', "63:61:74"),
        ('"%pS %ps %ps", REC->where, REC->where, (void *)5', "tick+0x34 tick 0x5"),
        ('"%s, %s", REC->where, (char *)0x99', 'say "hi", 99'),
        ('"%d", REC->ent.pid', "9"),
        ('"page=%p", ((struct page *)vmemmap_base) + (REC->byte)', "page=0xc8"),
        ('"page=%p", (mem_map + ((REC->byte) - (__pv_phys_pfn_offset)))', "page=0xc8"),
    ],
)
def test_the_kernels_helpers(order, print_format, expected):
    compiled = event(print_format, order=order, strings=b'0x1234 : "say \\"hi\\"\\n"\n')
    assert compiled.text(record(order), {0x1234: ("tick", 0x34)}.get) == expected


IPV6 = bytes.fromhex("20010db8000000000000000000000001")
COUNTING = bytes(range(16))


@pytest.mark.parametrize(
    ("extension", "content", "expected"),
    [
        ("I4", b"\x0a\0\0\x01", "10.0.0.1"),
        ("i4h", b"\x0a\0\0\x01", "001.000.000.010"),
        ("I6", IPV6, "2001:0db8:0000:0000:0000:0000:0000:0001"),
        ("I6c", IPV6, "2001:db8::1"),
        ("I6c", bytes(10) + b"\xff\xff\x7f\0\0\x01", "::ffff:127.0.0.1"),
        ("I6c", bytes.fromhex("fe8000000000000000005efe01020304"), "fe80::5efe:1.2.3.4"),
        ("ISpc", b"\2\0\0\x50\1\2\3\4", "1.2.3.4:80"),
        ("ISpc", b"\x0a\0\0\x50" + bytes(4) + IPV6, "[2001:db8::1]:80"),
        ("M", COUNTING, "00:01:02:03:04:05"),
        ("MR", COUNTING, "05:04:03:02:01:00"),
        ("U", COUNTING, "00010203-0405-0607-0809-0a0b0c0d0e0f"),
        ("UL", COUNTING, "03020100-0504-0706-0809-0A0B0C0D0E0F"),
        ("a", b"\0\x10" + bytes(6), "0x0000000000001000"),
    ],
)
def test_pointer_extensions(extension, content, expected):
    field = (f"u8 data[{len(content)}]", 0, len(content), 0)
    assert event(f'"%p{extension}", REC->data', [field]).text(content) == expected


def test_masks():
    compiled = event(
        '"%s %s", __get_cpumask(m), __get_bitmask(m)', [("__data_loc long[] m", 0, 4, 0)]
    )
    assert (
        compiled.text(struct.pack("<HHQ", 4, 8, 1 << 32 | 0b1011)) == "0-1,3,32 00000001,0000000b"
    )


def test_a_long_is_as_wide_as_on_the_traced_kernel():
    assert event('"%lx", REC->i', long_size=4).text(record()) == "fffffff9"


@pytest.mark.parametrize(
    "print_format",
    [
        '"%lu", jiffies - REC->ul',
        '"%u", jiffies_to_msecs(REC->u)',
        '"%d", ({ int x = REC->i; x; })',
        '"%d", (mystery_t)REC->i',
        '"%p", (struct folio *)REC->where + 1',
        '"%pD", REC->where',
        '"%pI4", REC->where',
        '"%d %d", REC->i',
        '"%d", REC->absent',
        '"%d", REC->i / (REC->yes - 1)',
        '"%d", 1 << REC->byte',
        '"%d", REC->comm[REC->i]',
        '"%*d", REC->u, 1',
        '"%s", __print_hex(REC->comm, 9)',
        '"%d", ' + "(" * 5000 + "1" + ")" * 5000,
        '"%d", 1' + " + REC->i" * 5000,
        '"%d", ' + "{" * 5000,
        '"%d", REC->comm' + "[REC->comm" * 5000,
        '"unended',
    ],
    ids=lambda text: text[:40],
)
def test_a_format_that_is_beyond_us_gives_pairs(print_format):
    assert event(print_format).text(record()) == PAIRS


def test_a_short_record_gives_the_fields_that_it_has():
    assert (
        event('"%u %s", REC->u, __get_str(name)').text(record()[:17]) == PAIRS.partition(" s=")[0]
    )


def test_escapes_in_a_record_stay_text():
    for print_format in ('"%s", REC->comm', '"%-9s", REC->comm', "beyond us"):
        assert r"\x1b[2J" in event(print_format).text(record(comm=b"\x1b[2J"))


def test_fields_are_typed_and_survive_pickling():
    compiled = event('"%d", REC->i')
    assert compiled.text(record()) == "-7"
    fields = pickle.loads(pickle.dumps(compiled)).fields(record())
    assert fields["yes"] is True
    assert (fields["i"], fields["name"], fields["pair"]) == (-7, "/etc", [1, 515])


def test_an_argument_of_a_system_call_has_its_declared_type():
    compiled = event('""', [("int dfd", 0, 8, 0)])
    assert compiled.fields(struct.pack("<Q", 0xFFFF_FF9C)) == {"dfd": -100}


def test_data_cut_anywhere_is_refused():
    blob = tracing_data(format_file('"%d", REC->i', *FIELDS))
    for size in range(len(blob) - 8):
        with pytest.raises(CorruptInput, match=r"^cut\.data: tracing data"):
            parse_tracing_data(blob[:size], "cut.data")


def test_nested_elvis_operators_compile_once_each():
    assert event('"%d", ' + "(" * 40 + "REC->i" + " ?: 1)" * 40).text(record()) == "-7"


def test_fields_that_overlap_cannot_multiply_a_record():
    compiled = event("", [(f"u8 copy{number}[]", 0, 0, 0) for number in range(500)])
    assert list(compiled.fields(bytes(60_000))) == ["copy0", "copy1"]


def test_a_huge_format_is_refused():
    with pytest.raises(LimitExceeded):
        event(" " * MAX_FORMAT_SIZE)


@given(
    st.sampled_from(C_CASES), st.integers(0, 2000), st.binary(max_size=4), st.binary(max_size=64)
)
def test_damage_gives_text_or_a_refusal(print_format, place, junk, raw):
    blob = bytearray(tracing_data(format_file(print_format, *FIELDS)))
    place %= len(blob)
    blob[place : place + len(junk)] = junk
    with suppress(CorruptInput):
        for damaged in parse_tracing_data(bytes(blob), "x").values():
            assert "\x1b" not in damaged.text(raw) + damaged.text(record())


def test_a_repeated_record_prints_the_same_and_a_changed_one_does_not():
    printed = event('"%s %d %ps", REC->comm, REC->comm[7], REC->where')
    records = [record(comm=name) for name in (b"cat", b"cat\0\0\0\0\x09", b"cat")]
    assert list(map(printed.text, records)) == ["cat 0 0x1234", "cat 9 0x1234", "cat 0 0x1234"]
    assert printed.text(records[0], lambda address: ("open", 4)) == "cat 0 open"
