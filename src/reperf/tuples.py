"""`typing.NamedTuple`, with classes that are made five times as fast.

The standard one compiles a constructor for each class. A report needs a hundred classes, which
would be a fifth of its start-up. Here all classes with equally many fields share compiled code.

It has only what reperf itself uses. The tuples of the public API are standard ones.
"""

from collections import namedtuple
from functools import cache
from types import FunctionType
from typing import TYPE_CHECKING, Any, Self

__all__ = ["NamedTuple"]


@cache
def _model(size: int) -> Any:
    return namedtuple("Model", [f"field{index}" for index in range(size)])


def _constructor(name: str, fields: tuple[str, ...], defaults: tuple[object, ...]) -> FunctionType:
    model = _model(len(fields)).__new__
    code = model.__code__.replace(co_varnames=("_cls", *fields), co_qualname=name)
    return FunctionType(code, model.__globals__, "__new__", defaults)


class _WithFields(type):
    """Each annotation in the body of a class is a field, and its value is the default."""

    def __new__(meta, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> "_WithFields":
        made: Any = super().__new__(meta, name, bases, {**body, "__slots__": ()})
        if fields := tuple(made.__annotations__):
            made._fields = made.__match_args__ = fields  # type: ignore[misc]
            defaults = tuple([body[field] for field in fields if field in body])
            if any(field not in body for field in fields[len(fields) - len(defaults) :]):
                raise TypeError(f"{name}: a field without a default follows one that has one")
            made.__new__ = staticmethod(_constructor(name, fields, defaults))
            model = _model(len(fields))
            for field, place in zip(fields, model._fields, strict=True):
                setattr(made, field, getattr(model, place))
        return made  # type: ignore[no-any-return]


class _NamedTuple(tuple[Any, ...], metaclass=_WithFields):
    _fields = ()
    # It runs no Python code, and so does not count the values.
    _make = classmethod(tuple.__new__)  # type: ignore[var-annotated]

    def _replace(self, /, **changes: object) -> Self:
        changed = tuple.__new__(type(self), map(changes.pop, self._fields, self))
        if changes:
            raise TypeError(f"{type(self).__name__} has no field {next(iter(changes))}")
        return changed

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{field}={value!r}" for field, value in self._asdict().items())
        return f"{type(self).__name__}({fields})"


if TYPE_CHECKING:
    from typing import NamedTuple
else:
    NamedTuple = _NamedTuple
