"""The loops over lists of objects give what the plain ones would."""

import random

import pytest

from reperf.base.object_lists import distinct_rows, mapped, padded


def test_a_run_of_one_object_shares_its_result():
    texts = ["a", "a", "long", "", "a"]
    assert padded(texts, 2) == [text.ljust(2) for text in texts]
    assert mapped(len, texts) == [1, 1, 4, 0, 1]


@pytest.mark.parametrize("sizes", [(), (1,), (1, 3, 1, 4), (10**9, 2), (2, 10**9)])
def test_equal_rows_share_a_number_in_the_order_of_their_first(sizes):
    choose = random.Random(1)
    columns = [[f"v{choose.randrange(size)}" for _ in range(50)] for size in sizes]
    rows = [tuple(column[row] for column in columns) for row in range(50)]
    distinct = list(dict.fromkeys(rows))
    numbers, firsts = distinct_rows(columns, 50)
    assert list(numbers) == list(map(distinct.index, rows))
    assert list(firsts) == list(map(rows.index, distinct))
