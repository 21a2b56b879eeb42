"""The kernel's address space: its text, its modules, and the code that it generates."""

from reperf.machine.code_loads import LAST_ADDRESS, CodeMapping
from reperf.machine.naming import kernel_object
from reperf.machine.object_table import ObjectTable
from reperf.machine.spaces import EMPTY_SPACE, AddressSpaces
from reperf.machine.sparing import add_sparing
from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.perfdata.records import KernelSymbol, Mmap

_SYSCALL_TRAMPOLINE = "__entry_SYSCALL_64_trampoline"


class KernelMappings:
    def __init__(self, spaces: AddressSpaces, table: ObjectTable) -> None:
        self.space = EMPTY_SPACE
        self.text = 0  # its object, once that is mapped
        self._spaces = spaces
        self._table = table

    def add(self, mapping: Mmap) -> None:
        start, end = mapping.start, min(mapping.start + mapping.size, LAST_ADDRESS)
        if mapping.path == _SYSCALL_TRAMPOLINE:  # a second view of some of the kernel's text
            self.space = self._spaces.add(self.space, start, end, mapping.offset, self.text)
            return
        ref, offset = kernel_object(mapping)
        number = self._table.number(ref)
        if ref.kind is not ObjectKind.KERNEL:
            self.space = self._spaces.add(self.space, start, end, offset, number)
            return
        self.text = number
        if not start:  # an old perf, or kptr_restrict, left its extent open
            start = offset = ref.anchor_address or 1
            end = LAST_ADDRESS
        text = CodeMapping(start, end, offset, number)
        self.space = add_sparing(self._spaces, self.space, text, self._is_module)

    def add_generated(self, symbol: KernelSymbol) -> None:
        spaces = self._spaces
        owner = self._table.refs[spaces.objects[spaces.find(self.space, symbol.address)]]
        if symbol.unregistered and owner.kind is not ObjectKind.GENERATED:
            return
        ref = ObjectRef(ObjectKind.GENERATED, symbol.name, symbol.name, None, symbol.name)
        number, offset = (
            (0, symbol.address) if symbol.unregistered else (self._table.number(ref), 0)
        )
        end = min(symbol.address + symbol.size, LAST_ADDRESS)
        self.space = spaces.add(self.space, symbol.address, end, offset, number)

    def _is_module(self, number: int) -> bool:
        return self._table.refs[number].kind is ObjectKind.MODULE
