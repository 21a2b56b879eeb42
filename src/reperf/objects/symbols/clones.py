"""The suffixes that compilers give to their copies of a function, as regular expressions."""

_WHOLE_COPY = "isra|constprop|lto_priv|llvm|__uniq"

# The copy does all that the function does.
WHOLE_COPY_SUFFIX = rf"(?:\.(?:{_WHOLE_COPY})\.\d+)+"
# Also a `.part`, which is entered like any function. A `.cold` is not: it runs in another's frame.
CLONE_SUFFIX = rf"(?:\.(?:{_WHOLE_COPY}|part)\.\d+)+"
