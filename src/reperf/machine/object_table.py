"""Numbers the objects of a recording."""

from collections.abc import Callable, Set

from reperf.objects.identity import UNKNOWN_OBJECT, ObjectKind, ObjectRef
from reperf.perfdata.metadata import Metadata


class ObjectTable:
    def __init__(self, metadata: Metadata) -> None:
        self.refs = [UNKNOWN_OBJECT]
        self._metadata = metadata
        self._numbers = {UNKNOWN_OBJECT: 0}
        self._free: list[int] = []
        self._build_ids_seen = 0
        self.times_disowned = 0
        self.before_change: Callable[[], None] = lambda: None  # of what a number stands for

    def number(self, ref: ObjectRef) -> int:
        number = self._numbers.get(ref)
        if number is None:
            identified = self.identified(ref)
            if identified not in self._numbers:
                self._numbers[identified] = self._add(identified)
            number = self._numbers[ref] = self._numbers[identified]
        return number

    def forget_jit_code(self, kept: Set[int]) -> list[ObjectRef]:
        """Frees the numbers of all other objects that belong to one process, and returns those."""
        gone = {each: ref for each, ref in enumerate(self.refs) if ref.life and each not in kept}
        self._numbers = {ref: each for ref, each in self._numbers.items() if each not in gone}
        for number in gone:
            self.refs[number] = UNKNOWN_OBJECT
        self._free += gone
        return list(gone.values())

    def _add(self, ref: ObjectRef) -> int:
        if not self._free:
            self.refs.append(ref)
            return len(self.refs) - 1
        self.refs[self._free[-1]] = ref
        return self._free.pop()

    def nameless(self, ref: ObjectRef) -> int:
        """An object with this path, for code that no file can be shown to hold."""
        return self.number(ObjectRef(ObjectKind.UNKNOWN, ref.path, ref.name))

    def disown(self, number: int) -> None:
        """What was mapped as this object so far is not the file that can be found at its path."""
        self.before_change()
        self.times_disowned += 1
        ref = self.refs[number]
        self._numbers.pop(ref, None)
        self._numbers.pop(ref._replace(build_id=None), None)
        self.refs[number] = ObjectRef(ObjectKind.UNKNOWN, ref.path, ref.name)

    def identified(self, ref: ObjectRef) -> ObjectRef:
        """With the build id that the recording lists for its path."""
        is_settled = ref.build_id or ref.kind is ObjectKind.UNKNOWN
        listed = None if is_settled else self._metadata.build_ids.get(ref.path)
        return ref._replace(build_id=listed) if listed else ref

    def learn_build_ids(self) -> bool:
        """Whether there were new ones. A pipe may give a file's id after its mapping."""
        if self._build_ids_seen == len(self._metadata.build_id_entries):
            return False
        self._build_ids_seen = len(self._metadata.build_id_entries)
        self.before_change()
        self.refs[:] = map(self.identified, self.refs)
        return True
