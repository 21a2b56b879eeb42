"""Where to look for the files that a recording names."""

from reperf.tuples import NamedTuple


class SymbolOptions(NamedTuple):
    symfs: str | None = None  # as the flag spells it: DIR, DIR,flat or DIR,hierarchy
    kallsyms: str | None = None
    vmlinux: str | None = None
    buildid_dir: str | None = None
    bundle: str | None = None  # the folder into which a bundle was opened
    demangle: bool = True
    download: bool = True  # from the servers that DEBUGINFOD_URLS lists
