"""Imports the compiled modules from the one library that setup.py links them into.

A report uses over a hundred of them, and opening a library for each would slow its start.
"""

from importlib.machinery import ExtensionFileLoader, ModuleSpec

from reperf._compiled import MODULES
from reperf._compiled import __file__ as LIBRARY

TYPE_CHECKING = False  # importing `typing` would slow every command's start
if TYPE_CHECKING:
    from types import ModuleType


class CompiledModules(ExtensionFileLoader):
    """A finder for `sys.meta_path`, and the loader of what it finds."""

    @classmethod
    def find_spec(cls, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, cls(name, LIBRARY), origin=LIBRARY) if name in MODULES else None

    def create_module(self, spec: ModuleSpec) -> "ModuleType":
        """Python looks for an entry point named after the last part of a name, and those repeat."""
        entry_point = ModuleSpec(spec.name.replace(".", "_"), self, origin=LIBRARY)
        module = super().create_module(entry_point)
        module.__name__, module.__package__ = spec.name, spec.parent
        for function in filter(callable, vars(module).values()):  # pickle finds them by this
            function.__module__ = spec.name
        return module
