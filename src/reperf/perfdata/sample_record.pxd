from reperf.base.cursor cimport Cursor, u64_at
from reperf.base.types cimport *
