"""What `import cython` gives the interpreted build: declarations that do nothing."""

from typing import Generic, TypeVar

T = TypeVar("T")

compiled = False
bint = bool
double = float


class const(Generic[T]):
    pass


class _Block:
    """Serves both as a decorator and as a `with` block."""

    def __call__(self, function: T) -> T:
        return function

    def __enter__(self) -> None:
        return None

    def __exit__(self, *exception: object) -> None:
        return None


nogil = gil = cclass = cfunc = ccall = final = inline = _Block()


def boundscheck(enabled: bool) -> _Block:
    return nogil


def exceptval(value: int, *, check: bool) -> _Block:
    return nogil


def cast(kind: object, value: T) -> T:
    return value


def declare(kind: object, value: object = None, *, visibility: str = "private") -> object:
    return value
