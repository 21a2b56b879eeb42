"""Our NamedTuple, beside the standard one."""

import copy
import inspect
import pickle
import typing

import pytest

from reperf import api
from reperf.tuples import NamedTuple


class Standard:
    class Range(typing.NamedTuple):
        """A docstring."""

        name: str
        start: int = 0
        count: int = 1  # hides a method of tuple

        @property
        def end(self):
            return self.start + self.count


class Ours:
    class Range(NamedTuple):
        """A docstring."""

        name: str
        start: int = 0
        count: int = 1

        @property
        def end(self):
            return self.start + self.count

    class Triple(NamedTuple):
        count: int
        name: str
        start: int


def matched(kind):
    match kind("a", 2):
        case kind(name, start, count=1):
            return name, start
    return None


@pytest.mark.parametrize(
    "use",
    [
        lambda kind: kind("a"),
        lambda kind: kind(count=3, name="a"),
        lambda kind: (kind("a", 2, 3).end, kind("a", 2, 3).count, kind("a").name),
        lambda kind: kind._make(iter(["a", 2, 3])),
        lambda kind: kind("a", 2)._replace(count=5, name="b"),
        lambda kind: kind("a")._asdict(),
        lambda kind: (kind._fields, kind.__doc__, list(inspect.signature(kind).parameters)),
        lambda kind: (hash(kind("a")), kind("a") == ("a", 0, 1), kind("a") < kind("b")),
        lambda kind: pickle.loads(pickle.dumps(kind("a", 2))),
        lambda kind: copy.deepcopy(kind(["a"])),
        matched,
    ],
)
def test_it_gives_what_the_standard_one_gives(use):
    assert repr(use(Ours.Range)) == repr(use(Standard.Range))


@pytest.mark.parametrize("kind", [Ours.Range, Standard.Range])
@pytest.mark.parametrize(
    "misuse",
    [
        lambda kind: kind(),
        lambda kind: kind("a", 1, 2, 3),
        lambda kind: kind("a", size=1),
        lambda kind: kind("a")._replace(size=1),
        lambda kind: setattr(kind("a"), "start", 1),
        lambda kind: setattr(kind("a"), "size", 1),
    ],
)
def test_it_refuses_what_the_standard_one_refuses(kind, misuse):
    with pytest.raises((TypeError, ValueError, AttributeError)):
        misuse(kind)


def test_defaults_come_last():
    with pytest.raises(TypeError, match="Range"):

        class Range(NamedTuple):
            start: int = 0
            count: int


def test_the_public_tuples_are_standard_ones():
    """Polars, for one, needs `_field_defaults`."""
    public = [getattr(api, name) for name in api.__all__]
    kinds = [kind for kind in public if isinstance(kind, type) and issubclass(kind, tuple)]
    assert len(kinds) == 11
    for kind in kinds:
        assert kind.__bases__ == (tuple,)
        assert set(kind._field_defaults) <= set(kind._fields)


def test_classes_of_one_size_keep_their_own_fields_and_defaults():
    assert Ours.Triple(name="a", start=2, count=3) == (3, "a", 2)
    assert Ours.Range(name="a", start=2, count=3) == ("a", 2, 3)
    with pytest.raises(TypeError, match="Triple"):
        Ours.Triple(3)
