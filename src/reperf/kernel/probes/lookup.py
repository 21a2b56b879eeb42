"""What a name means outside a function's blocks: in its classes, its namespaces and its unit."""

from collections.abc import Iterator

from reperf.dwarf.info import constants as dw
from reperf.dwarf.info.dies import Die
from reperf.dwarf.info.scope import Scope
from reperf.errors import ReperfError

_CLASSES = (dw.DW_TAG_class_type, dw.DW_TAG_structure_type, dw.DW_TAG_union_type)
_VALUES = (dw.DW_TAG_variable, dw.DW_TAG_formal_parameter, dw.DW_TAG_member, dw.DW_TAG_enumerator)
_MAX_DEPTH = 100


def outer_variable(name: str, scope: Scope) -> Die | None:
    """Its definition if the unit has one, or else what declares it."""
    function = scope.entry.source() if scope.entry else None
    used: list[Die] = []  # namespaces, by using-directives
    found: dict[int, Die] = {}
    for level in _levels(function, scope) if function else ():
        if match := _find(name, level, used):
            found[match.source().offset] = match
            break
    if match := _find(name, used, used):
        found.setdefault(match.source().offset, match)
    if len(found) > 1:
        raise ReperfError(f"cannot fetch '{name}': a using-directive gives it a second meaning")
    for each in scope.unit_variables():
        if each.source().offset in found:
            return each
    return next(iter(found.values()), None)


def hiding_names(variable: Die, scope: Scope) -> list[str]:
    """The qualified names that would hide it. clang describes none that another unit defines."""
    if scope.entry is None or scope.is_gcc() or variable.tag != dw.DW_TAG_variable:
        return []
    homes = variable.source().parents()
    if len(homes) > 1 and homes[0].tag != dw.DW_TAG_namespace:
        return []
    parents = reversed(scope.entry.source().parents())
    path = [each.text(dw.DW_AT_name) for each in parents if each.tag == dw.DW_TAG_namespace]
    name = variable.text(dw.DW_AT_name)
    return ["::".join([*path[:depth], name]) for depth in range(len(homes), len(path) + 1)]


def _levels(function: Die, scope: Scope) -> Iterator[list[Die]]:
    """Innermost first. A namespace may have several entries, and some in other units."""
    pending = [function, *function.parents()]
    for _ in range(_MAX_DEPTH):
        die, *pending = pending or [scope.root()]
        if not pending:
            yield [die, scope.root()]
            return
        if die.tag == dw.DW_TAG_namespace:
            level = [pending[-1], scope.root()]
            for name in [each.text(dw.DW_AT_name) for each in reversed([die, *pending[:-1]])]:
                spaces = (each for root in level for each in root.children() if each.tag == die.tag)
                level = [each for each in spaces if each.text(dw.DW_AT_name) == name]
            yield level
        else:
            yield [die]
            if (source := die.source()) is not die:  # the function around a lambda or a class
                pending = source.parents()


def _find(name: str, level: list[Die], used: list[Die]) -> Die | None:
    """It adds to `used` the namespaces of the using-directives that it passes."""
    entries, seen = list(level), set()
    for die in entries:
        if die.offset in seen:
            continue
        seen.add(die.offset)
        if die.tag in _CLASSES and dw.DW_AT_declaration in die.values:
            cause = f"the members of {die.text(dw.DW_AT_name)} are not described, and may hide it"
            raise ReperfError(f"cannot fetch '{name}': {cause}")
        for child in die.children():
            imported = child.referred(dw.DW_AT_import) if dw.DW_AT_import in child.values else None
            if child.tag == dw.DW_TAG_imported_module and imported:
                (entries if level is used else used).append(imported)
            elif imported and imported.tag in _VALUES:
                if imported.text(dw.DW_AT_name) == name:
                    return imported
            elif child.tag in _VALUES and dw.DW_AT_name in child.values:  # not a mere definition
                if child.text(dw.DW_AT_name) == name:
                    return child
            elif inner := _included(child):
                entries.append(inner)
    return None


def _included(die: Die) -> Die | None:
    """An entry whose names count as those of the scope that `die` is in."""
    if die.tag in (dw.DW_TAG_inheritance, dw.DW_TAG_member):
        kind = die.referred(dw.DW_AT_type)
        return kind.referred(dw.DW_AT_type) if kind and kind.tag == dw.DW_TAG_typedef else kind
    if die.tag == dw.DW_TAG_imported_unit:
        return die.referred(dw.DW_AT_import)
    if die.tag == dw.DW_TAG_namespace:
        return die if die.number(dw.DW_AT_export_symbols) or not die.text(dw.DW_AT_name) else None
    is_enum = die.tag == dw.DW_TAG_enumeration_type
    return die if is_enum and dw.DW_AT_enum_class not in die.values else None
