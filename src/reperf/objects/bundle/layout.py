"""Where things lie in a bundle. docs/bundles.md describes the layout."""

VERSION = 1
MANIFEST = ".reperf/manifest.json"
RECORDING = "perf.data"
FILES = ".reperf/files"  # what has no build id, under its recorded path


def files_folder(copy: int) -> str:
    """Different files may have one path. The first is copy 1."""
    return FILES if copy == 1 else f"{FILES}.{copy}"
