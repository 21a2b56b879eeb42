"""The recordings that a list of files and folders stands for."""

import logging
import os
import re
from collections.abc import Iterable

from reperf.errors import ReperfError
from reperf.files import is_recording, read_head
from reperf.perfdata.reader import is_threaded_recording

log = logging.getLogger(__name__)

# A file with such a name is meant as an input, so it is reported if it turns out to be damaged.
_INPUT_NAME = r"(?i)\.(data(\.\d+)?|tar(\.\w+)?|tgz)$"
_BUNDLE_NAME = r"\.tar(\.gz|\.bz2|\.xz)?$"


def find_recordings(inputs: Iterable[str]) -> list[str]:
    """In the order given, and a folder's by name. A file that is named twice counts once."""
    found: dict[str, str] = {}
    for given in inputs:
        is_folder = given != "-" and os.path.isdir(given) and not is_threaded_recording(given)
        for path in _recordings_in(given) if is_folder else [given]:
            if os.path.realpath(path) in found:
                log.warning("%s is named twice, and counts once", path)
            found.setdefault(os.path.realpath(path), path)
    return list(found.values())


def _recordings_in(folder: str) -> list[str]:
    names = [name for name in sorted(os.listdir(folder)) if not name.startswith(".")]
    paths = []
    found = list(filter(_is_input, (os.path.join(folder, name) for name in names)))
    bundles = {path.rpartition(".tar")[0]: path for path in found if re.search(_BUNDLE_NAME, path)}
    for path in found:
        if path.endswith(".old"):
            log.info("%s is left out, since a newer recording replaced it; -i adds it", path)
        elif path in bundles and _is_packed_since(path, bundles[path]):
            log.info("%s is left out, since %s holds it; -i adds it", path, bundles[path])
        else:
            paths.append(path)
    if not paths:
        raise ReperfError(f"{folder}: no recording or bundle in this folder")
    return paths


def _is_packed_since(recording: str, bundle: str) -> bool:
    try:
        return os.path.getmtime(recording) <= os.path.getmtime(bundle)
    except OSError:
        return False


def _is_input(path: str) -> bool:
    if os.path.isdir(path):
        return is_threaded_recording(path)
    if os.path.exists(path) and not os.path.isfile(path):  # a FIFO would block us
        return False
    is_named_so = re.search(_INPUT_NAME, path) is not None
    # One that we may not read could be a recording, and trying it gets that reported.
    return is_named_so or not os.access(path, os.R_OK) or is_recording(read_head(path, 8))
