import threading

import pytest

from reperf.parallel import run_ahead


@pytest.fixture(params=["1", "3"], autouse=True)
def threads(request, monkeypatch):
    monkeypatch.setenv("REPERF_THREADS", request.param)
    return int(request.param)


def test_running_ahead_keeps_the_order_and_fails_in_turn():
    items = run_ahead((6 // number for number in (3, 2, 0, 1)), 2)
    assert (next(items), next(items)) == (2, 3)
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_running_ahead_stops_when_nobody_reads():
    before, numbers = set(threading.enumerate()), iter(range(1000))
    items = run_ahead(numbers, 4)
    next(items)
    items.close()
    for helper in set(threading.enumerate()) - before:
        helper.join(60)
    assert next(numbers) < 10


def test_at_a_limit_on_threads_the_reader_makes_the_items(no_new_threads):
    assert list(run_ahead(iter(range(9)), 2)) == list(range(9))
