"""One name for a function or a JIT's object that is spelled differently in each run or build."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from copy import copy

from reperf.objects.identity import ObjectKind
from reperf.objects.symbols.clones import CLONE_SUFFIX
from reperf.profile.cpp_names import has_parameters, without_signature
from reperf.profile.model import Profile
from reperf.profile.names import Function

JIT_OBJECT = "[JIT]"

_JIT_KINDS = (ObjectKind.ANONYMOUS, ObjectKind.JITDUMP)
# A clone's suffix, plain or demangled, and the address of a JVM's hidden class.
_INCIDENTAL = re.compile(rf" \[clone {CLONE_SUFFIX}\]|{CLONE_SUFFIX}|/0x[0-9a-f]{{16}}")


def _shared_objects(profiles: Sequence[Profile]) -> set[str]:
    return set.intersection(*({ref.name for ref in profile.objects} for profile in profiles))


def with_one_jit_object(profiles: Sequence[Profile]) -> list[Profile]:
    """A JIT's object has a pid in its name, which it keeps only if every profile has it."""
    shared = _shared_objects(profiles)
    return [
        profile._replace(
            objects=[
                ref._replace(name=JIT_OBJECT)
                if ref.kind in _JIT_KINDS and ref.name not in shared
                else ref
                for ref in profile.objects
            ]
        )
        for profile in profiles
    ]


def with_common_names(profiles: Sequence[Profile], rebuilt: Set[str]) -> list[Profile]:
    """Renames only what the profiles spell differently, and nothing in a file that they share."""
    jits = {ref.name for profile in profiles for ref in profile.objects if ref.kind in _JIT_KINDS}
    unchanged = _shared_objects(profiles) - rebuilt - jits
    sides = [set(_functions(profile, unchanged)) for profile in profiles]
    common = {name: _INCIDENTAL.sub("", name) for side in sides for name, _ in side}
    spellings: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for side, functions in enumerate(sides):
        for name, _ in functions:
            spellings[common[name]][side].add(name)
    differing = {
        name for name, by_side in spellings.items() if len({*map(frozenset, by_side.values())}) > 1
    }
    renames = {old: new for old, new in common.items() if new in differing}
    inlined = {name for side in sides for name, is_inlined in side if is_inlined}
    on_all_sides = set.intersection(*({common[name] for name, _ in side} for side in sides))
    renames |= _bare_names(common, inlined, on_all_sides)
    return [_renamed(profile, renames, unchanged) for profile in profiles]


def _functions(profile: Profile, unchanged: Set[str]) -> Iterator[tuple[str, bool]]:
    for function in profile.names.functions:
        if function.name and profile.objects[function.object].name not in unchanged:
            yield function.name, function.inlined


def _bare_names(
    common: Mapping[str, str], inlined: Set[str], on_all_sides: Set[str]
) -> dict[str, str]:
    """For the C++ functions that are also inlined with no signature, at some calls or at all.

    Nothing tells which overload was inlined. Of several, it is taken to be one that a side lacks.
    """
    bare = {name: without_signature(name) for name in inlined if not has_parameters(name)}
    symbols = {
        name: without_signature(text) for name, text in common.items() if has_parameters(text)
    }
    overloads = Counter({common[name]: short for name, short in symbols.items()}.values())
    symbols = {
        name: short
        for name, short in symbols.items()
        if overloads[short] == 1 or common[name] not in on_all_sides
    }
    paired = set(bare.values()) & set(symbols.values())
    return {name: short for name, short in (bare | symbols).items() if short in paired}


def _renamed(profile: Profile, renames: Mapping[str, str], unchanged: Set[str]) -> Profile:
    def renamed(function: Function) -> Function:
        if function.name not in renames or profile.objects[function.object].name in unchanged:
            return function
        return function._replace(name=renames[function.name])

    names = copy(profile.names)
    names.functions = list(map(renamed, names.functions))
    return profile._replace(names=names)
