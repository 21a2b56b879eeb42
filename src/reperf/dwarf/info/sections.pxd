cimport cython
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from posix.unistd cimport pread
from reperf.base.cursor cimport Cursor, u32_at
from reperf.base.types cimport *

cdef I64 PAGE_SIZE, PAGE_OVERLAP, PAGES_IN_A_WALK, MAX_STRING
cdef U64 DWARF64_MARK

@cython.final
cdef class Section:
    cdef object file, cache, fetch
    cdef readonly str name
    cdef readonly object contents
    cdef I64 size, file_offset
    cdef I32 descriptor
    cdef U8s room
    cdef dict pages
    cdef Cursor page
    cdef Section lender
    cdef I64 page_start, page_span, fetched_end
    cdef readonly I64 position
    cdef readonly I32 offset_size
    cpdef I64 length(self) except -1
    cpdef I32 seek(self, U64 offset) except -1 nogil
    cdef I32 skip(self, U64 size) except -1 nogil
    cdef inline I64 locate(self) except -1 nogil
    cdef I32 fail(self, str problem, U64 number=*) except -1 nogil
    cdef Section window(self, I64 start, I64 end)
    cdef I32 fill(self) except -1 nogil
    cdef I32 borrow_page(self, Section window) except -1
    cdef Cursor as_page(self, object data, I64 start)
    cdef I32 turn_page(self) except -1
    cdef I32 fetch_pages(self, I64 first, I64 most) except -1
    cdef I32 u8(self) except -1 nogil
    cpdef U64 read_unsigned(self, I32 size) except? RARE nogil
    cdef inline I32 skip_number(self, I64 size) except -1 nogil
    cpdef U64 uleb(self) except? RARE nogil
    cdef I64 sleb(self) except? RARE nogil
    cdef I64 enter_record(self) except -1
    cdef I64 skip_string(self) except -1 nogil
    cpdef bytes string_at(self, U64 offset)
    cpdef bytes take(self, U64 size)

# A call into another module costs more than the read, so the hottest loops use these.
cdef inline I32 next_byte(Section section) except -1 nogil:
    cdef I64 at = section.position - section.page_start
    if not 0 <= at < section.page_span:
        return section.u8()
    section.position += 1
    return section.page.data[at]

cdef inline U64 next_uleb(Section section) except? RARE nogil:
    cdef I64 at = section.position - section.page_start
    if not 0 <= at < section.page_span or section.page.data[at] >= 0x80:
        return section.uleb()
    section.position += 1
    return section.page.data[at]
