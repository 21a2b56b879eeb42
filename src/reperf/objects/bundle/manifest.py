"""What a bundle says of itself, and what only the recording's own machine could tell."""

import os
from collections.abc import Iterable, Mapping

from reperf import __version__
from reperf.errors import CorruptInput
from reperf.files import open_regular
from reperf.objects.bundle.layout import MANIFEST, VERSION
from reperf.tuples import NamedTuple

_MAX_SIZE = 16 << 20


class Gap(NamedTuple):
    """An object whose files are not all in the bundle."""

    path: str
    cause: str
    is_missing: bool  # a program or library itself, rather than what names its code


class Misfit(NamedTuple):
    """Mappings of a file that is not the one which their path or its listed id leads to."""

    path: str
    inode: int
    generation: int
    cause: str


class Manifest(NamedTuple):
    missing: frozenset[str]  # the paths of the binaries that were not found
    misfits: Mapping[Misfit, int]  # with the time of the last such mapping


def encode_manifest(gaps: Iterable[Gap], misfits: Mapping[Misfit, int]) -> bytes:
    import json

    members = {
        "version": VERSION,
        "writer": f"reperf {__version__}",
        "missing": [gap._asdict() for gap in gaps],
        "misfits": [{**each._asdict(), "until": until} for each, until in misfits.items()],
    }
    return json.dumps(members, indent=2).encode() + b"\n"


def read_manifest(folder: str, origin: str) -> Manifest | None:
    """None if reperf did not pack the folder. Messages name `origin`."""
    if not os.path.isfile(path := os.path.join(folder, MANIFEST)):
        return None
    import json

    try:
        with open_regular(path) as file:
            members = json.loads(file.read(_MAX_SIZE))
        if (version := members["version"]) != VERSION:
            known = f"this reperf reads version {VERSION}"
            raise CorruptInput(f"{origin}: a bundle of version {version!s:.20}; {known}")
        return Manifest(
            frozenset(gap["path"] for gap in members.get("missing", ()) if gap["is_missing"]),
            {
                Misfit(*[each[field] for field in Misfit._fields]): int(each["until"])
                for each in members.get("misfits", ())
            },
        )
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise CorruptInput(f"{origin}: the bundle's manifest is damaged") from error
