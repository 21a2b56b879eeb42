"""Comparing profiles in which one object's name stands for several builds."""

from collections import defaultdict
from collections.abc import Hashable, Sequence, Set
from copy import copy

from reperf.base.lists import IntList
from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.profile.calls import nameless_code
from reperf.profile.common_names import JIT_OBJECT, with_common_names, with_one_jit_object
from reperf.profile.model import Profile
from reperf.profile.names import Function


def comparable(profiles: Sequence[Profile]) -> list[Profile]:
    """An offset tells nothing across builds, so a rebuilt file's nameless code is one function."""
    profiles = with_one_jit_object(profiles)
    files: dict[str, list[list[ObjectRef]]] = defaultdict(lambda: [[] for _ in profiles])
    for side, profile in enumerate(profiles):
        for number in {function.object for function in profile.names.functions}:
            if (ref := profile.objects[number]).kind in (ObjectKind.FILE, ObjectKind.VDSO):
                files[ref.name][side].append(ref)
    rebuilt = {name for name, sides in files.items() if _was_rebuilt(sides)}
    rebuilt.add(JIT_OBJECT)
    profiles = with_common_names(profiles, rebuilt)
    return [_without_offsets(profile, rebuilt) for profile in profiles]


def _was_rebuilt(sides: list[list[ObjectRef]]) -> bool:
    """For the files of one base name. Every side may have run several, from the same folders."""
    refs = [ref for side in sides for ref in side]
    paths, *others = {frozenset(ref.path for ref in side) for side in sides if side}
    if others:
        return not _is_one_build(refs)
    by_path: dict[str, list[ObjectRef]] = {path: [] for path in paths}
    for ref in refs:
        by_path[ref.path].append(ref)
    return not all(map(_is_one_build, by_path.values()))


def _is_one_build(refs: list[ObjectRef]) -> bool:
    """perf takes no fingerprint, so its recordings go by the build id, or else by the inode."""
    layouts = {(ref.fingerprint.layout, ref.fingerprint.code) for ref in refs if ref.fingerprint}
    if all(ref.fingerprint for ref in refs):
        return len(layouts) == 1 and len({ref.build_id for ref in refs}) == 1
    return len(layouts) <= 1 and len(set(map(_identity, refs))) == 1


def _identity(ref: ObjectRef) -> Hashable:
    if ref.build_id:
        return str(ref.build_id)
    return ref.path, ref.mapped and (ref.mapped.inode, ref.mapped.generation)


def _without_offsets(profile: Profile, objects: Set[str]) -> Profile:
    names = copy(profile.names)
    names.functions = list(names.functions)
    numbers = list(range(len(names.functions)))
    firsts: dict[str, int] = {}
    for number, function in enumerate(names.functions):
        owner = profile.objects[function.object].name
        if not (function.name or function.inlined) and owner in objects:
            numbers[number] = firsts.setdefault(owner, number)
            names.functions[number] = Function(nameless_code(owner), function.object)
    if not firsts:
        return profile
    names.level_functions = IntList(numbers).picked(names.level_functions)
    return profile._replace(names=names)
