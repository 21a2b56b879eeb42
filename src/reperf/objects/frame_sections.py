"""An object's unwind sections, read and indexed once for all threads."""

import logging
import threading
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

from reperf.dwarf.cfi.index import FrameIndex, FrameSection
from reperf.errors import ReperfError
from reperf.objects.code import CodeObject
from reperf.objects.elf.unwind_sections import frame_section
from reperf.objects.identity import ObjectKind
from reperf.text import printable

log = logging.getLogger(__name__)

T = TypeVar("T")

_lock = threading.Lock()
_loaded: "WeakKeyDictionary[CodeObject, dict[object, object]]" = WeakKeyDictionary()


def is_missing(code: CodeObject) -> bool:
    """Whether the code came from a binary that we do not have."""
    return code.ref.kind in (ObjectKind.FILE, ObjectKind.VDSO) and code.binary() is None


def eh_frame(code: CodeObject) -> FrameIndex | None:
    return _once(code, _load_eh_frame)


def debug_frame(code: CodeObject) -> FrameIndex | None:
    """From the binary, or else from its debug file."""
    return _once(code, _load_debug_frame)


def arm_tables(code: CodeObject) -> tuple[FrameSection, FrameSection | None] | None:
    """`.ARM.exidx` and `.ARM.extab`."""
    return _once(code, _load_arm_tables)


def jit_frames(code: CodeObject, offset: int, word_size: int) -> FrameIndex | None:
    """The frames of the one function that lies at an offset in a jitdump file."""
    dump = code.jitdump()
    if dump is None or (unwinding := dump.unwinding(offset)) is None:
        return None
    return FrameIndex(FrameSection(*unwinding, dump.path, dump.big_endian, word_size, True))


def _once(code: CodeObject, load: Callable[[CodeObject], T | None]) -> T | None:
    with _lock:
        results: dict[object, T | None] = _loaded.setdefault(code, {})  # type: ignore[assignment]
        if load not in results:
            try:
                results[load] = load(code)
            except ReperfError as error:
                log.warning("%s; stacks may end early there", printable(str(error)))
                results[load] = None
        return results[load]


def _warn_of_damage(index: FrameIndex) -> None:
    if index.damage:
        log.warning("%s; stacks may end early there", printable(index.damage))


def _load_eh_frame(code: CodeObject) -> FrameIndex | None:
    binary, index = code.binary(), code.eh_frame()
    # Without section headers its end is unknown, so whatever follows it reads as damage.
    if index is not None and binary is not None and binary.sections:
        _warn_of_damage(index)
    return index


def _load_debug_frame(code: CodeObject) -> FrameIndex | None:
    name = ".debug_frame"
    section = frame_section(code.binary(), name) or frame_section(code.debug_file(), name)
    if section is None:
        return None
    index = FrameIndex(section)
    _warn_of_damage(index)
    return index


def _load_arm_tables(code: CodeObject) -> tuple[FrameSection, FrameSection | None] | None:
    index = frame_section(code.binary(), ".ARM.exidx")
    return (index, frame_section(code.binary(), ".ARM.extab")) if index else None
