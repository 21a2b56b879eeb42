from reperf.base.types cimport *

cdef extern from "Python.h":
    void *PyList_GET_ITEM(object items, Py_ssize_t index) nogil
    Py_ssize_t size_of_list "PyList_GET_SIZE" (object items) nogil

cdef I32 refuse(I64 index) except -1 nogil

cdef inline void *borrowed(list items, I64 index) except NULL nogil:
    if not 0 <= index < size_of_list(items):
        refuse(index)
    return PyList_GET_ITEM(items, index)

cdef inline void *borrow(object item) noexcept nogil:
    return <void *>item
