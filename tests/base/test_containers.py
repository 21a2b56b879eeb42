import pickle
import random
from bisect import bisect_right

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reperf.base.cursor import Cursor
from reperf.base.interner import Interner
from reperf.base.lists import IntList, WordList, filled_ints
from reperf.base.searching import SearchTable
from reperf.base.sorting import sorted_order
from reperf.errors import CorruptInput

WORDS = st.integers(0, 2**64 - 1)


def test_lists_keep_their_values_as_they_grow():
    numbers = IntList([-1])
    for value in range(1000):
        numbers.append(value)
    assert list(pickle.loads(pickle.dumps(numbers))) == list(range(-1, 1000))
    with pytest.raises(IndexError):
        numbers[1001]


@pytest.mark.parametrize("kind", [IntList, WordList])
def test_a_large_list_keeps_its_values_and_its_new_room_is_zero(kind):
    numbers, marks = kind(), {}
    for count in (1000, 1 << 19, 1 << 21, 1 << 22, 3 << 21):
        numbers.reserve(count)
        numbers.count = count
        marks[count - 1] = numbers[count - 1] = count
    values = numbers.to_array()
    assert {index: values[index] for index in marks} == marks
    assert values.count(0) == len(values) - len(marks)


def test_a_compiled_function_is_pickled_by_its_name():
    assert pickle.loads(pickle.dumps(filled_ints)) is filled_ints


@given(st.lists(st.one_of(WORDS, st.integers(0, 3))))
def test_sort_is_stable(keys):
    assert list(sorted_order(WordList(keys))) == sorted(range(len(keys)), key=keys.__getitem__)


@pytest.mark.parametrize("bits", [1, 11, 12, 33, 64])
@pytest.mark.parametrize("base", [0, 0xFFFF_FFFF_8100_0000])
def test_sort_of_many_shuffled_keys_is_stable(bits, base):
    chance = random.Random(bits)
    keys = [base ^ chance.getrandbits(bits) for _ in range(2500)] * 2
    assert list(sorted_order(WordList(keys))) == sorted(range(len(keys)), key=keys.__getitem__)


@given(st.lists(st.one_of(WORDS, st.integers(0, 40))).map(sorted), WORDS)
def test_search_table_agrees_with_bisect(values, other):
    table = SearchTable(WordList(values))
    for value in {other, *((each + step) % 2**64 for each in values for step in (-1, 0, 1))}:
        assert table.count_at_most(value) == bisect_right(values, value)


@given(st.lists(st.tuples(st.integers(-2, 2), WORDS), max_size=200))
def test_interner_numbers_pairs_in_order_of_arrival(pairs):
    interner, expected = Interner(), {}
    for pair in pairs * 2:
        assert interner.intern(*pair) == expected.setdefault(pair, len(expected))
    copy = pickle.loads(pickle.dumps(interner))
    assert [copy.find(*pair) for pair in expected] == list(range(len(expected)))
    assert copy.find(9, 0) == -1


@given(st.binary(min_size=1, max_size=8), st.sampled_from(["little", "big"]))
def test_cursor_reads_integers_of_any_size(data, order):
    cursor = Cursor(data * 2, "input", order == "big")
    assert cursor.read_unsigned(len(data)) == int.from_bytes(data, order)
    assert cursor.read_signed(len(data)) == int.from_bytes(data, order, signed=True)
    with pytest.raises(CorruptInput, match=r"^input\+0x"):
        cursor.u8()


def test_cursor_reads_variable_length_values():
    cursor = Cursor(b"\xe5\x8e\x26\xc0\xbb\x78name\0", "input")
    assert (cursor.uleb(), cursor.sleb(), cursor.string()) == (624485, -123456, b"name")


@pytest.mark.parametrize("kind", [IntList, WordList])
@given(values=st.lists(st.integers(0, 99)), start=st.integers(0, 9), end=st.integers(0, 99))
def test_lists_copy_only_their_own_values(kind, values, start, end):
    numbers = kind(values)
    numbers.reserve(200)
    assert list(numbers.part(start, end)) == values[start:end]
    numbers.extend(numbers)
    assert list(numbers) == values * 2


@pytest.mark.parametrize("kind", [IntList, WordList])
def test_a_list_that_cannot_grow_keeps_its_values(kind):
    numbers = kind([1, 2])
    with pytest.raises(MemoryError):
        numbers.reserve(1 << 59)
    assert list(numbers) == [1, 2]
