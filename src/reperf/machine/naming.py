"""What the path in a mapping record stands for."""

import mmap
import re
from posixpath import basename

from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.objects.jit_files import MEMFD, is_jitdump
from reperf.objects.locate.cache import KERNEL_NAME
from reperf.perfdata.records import PROT_INJECTED, Mmap

_ANONYMOUS = ("//anon", "/dev/zero", "/anon_hugepage", "[stack", "/SYSV", "[heap]", "[anon")
_MAP_HUGETLB = 0x40000
_MODULE_SUFFIX = re.compile(r"\.ko(\.(gz|xz|zst))?$")


def shown_path(ref: ObjectRef) -> str:
    """As `script` prints it. perf keeps a module's path only if it knows its build id."""
    return ref.name if ref.kind is ObjectKind.MODULE and not ref.build_id else ref.path


def kernel_object(mapping: Mmap) -> tuple[ObjectRef, int]:
    """The object, and the offset in it at which the mapping starts."""
    path, build_id = mapping.path, mapping.build_id
    if path.startswith(KERNEL_NAME[:-1]):
        symbol = path.partition("]")[2]
        ref = ObjectRef(
            ObjectKind.KERNEL, KERNEL_NAME, KERNEL_NAME, build_id, symbol, mapping.offset
        )
        is_extent_known = mapping.start == mapping.offset
        return ref._replace(text_size=mapping.size if is_extent_known else 0), mapping.start
    name = basename(path)
    if _MODULE_SUFFIX.search(name):
        name = f"[{_MODULE_SUFFIX.sub('', name).replace('-', '_')}]"
    return ObjectRef(ObjectKind.MODULE, path, name, build_id, "", mapping.start), 0


def is_anonymous(mapping: Mmap) -> bool:
    return mapping.path.startswith(_ANONYMOUS)


def may_hold_jit_code(mapping: Mmap) -> bool:
    """Memory with a name: a JIT maps it twice, to write through one view and run the other."""
    if mapping.protection & PROT_INJECTED:
        return False
    is_memory = mapping.flags & (mmap.MAP_SHARED | _MAP_HUGETLB) or mapping.path.startswith(MEMFD)
    return bool(is_memory) and mapping.path.startswith("/") and not is_jitdump(mapping.path)


def user_object(mapping: Mmap, host_is_64_bit: bool) -> tuple[ObjectRef, int]:
    """The object, and the offset in it at which the mapping starts. Not for anonymous memory."""
    path = mapping.path
    if path == "[vdso]":
        if host_is_64_bit and mapping.start < 2**32:
            path = "[vdso32]"
        return ObjectRef(ObjectKind.VDSO, path, path, mapping.build_id), 0
    if path.startswith("["):  # such as [vsyscall] or [sigpage]
        return ObjectRef(ObjectKind.UNKNOWN, path, path), 0
    kind = ObjectKind.JITDUMP if is_jitdump(path) else ObjectKind.FILE
    return ObjectRef(kind, path, basename(path), mapping.build_id), mapping.offset
