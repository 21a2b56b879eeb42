"""Reaches the items of a Python list without the GIL.

Cast the result to the item's class, and use it at once. The list must keep the item meanwhile.
"""

import cython

if not cython.compiled:  # the .pxd has it in a form that other modules can inline

    def borrowed(items: list, index: int) -> object:  # type: ignore[type-arg]
        return items[index]

    size_of_list = len
