"""reperf buildid-cache"""

import argparse
import logging
import os
import re
from contextlib import suppress

from reperf.cli.flags.numbers import positive
from reperf.errors import ReperfError, UsageError
from reperf.objects.build_id import BuildId
from reperf.objects.elf.file import ElfFile
from reperf.objects.fingerprint import take_fingerprint
from reperf.objects.identity import ObjectKind, ObjectRef, RecordedHost
from reperf.objects.locate.cache import DEBUG, BuildIdCache
from reperf.objects.locate.cache_entries import CacheEntries, Entry
from reperf.objects.options import SymbolOptions
from reperf.text import printable
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

EXAMPLES = """\
reperf buildid-cache -a ./app,./app.debug
reperf buildid-cache -l
reperf buildid-cache --prune 30d --size
reperf buildid-cache -M perf.data
reperf --buildid-dir /srv/symbols buildid-cache -p ./app
"""

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class _File(NamedTuple):
    recorded: str  # the path by which recordings know it
    here: str

    @classmethod
    def named(cls, path: str, pid: int | None) -> "_File":
        if pid:
            return cls(os.path.normpath(f"/{path.lstrip('/')}"), f"/proc/{pid}/root/{path}")
        return cls(path if path.startswith("[") else os.path.realpath(path), path)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for short, long, summary in (
        ("-a", "--add", "add these files"),
        ("-r", "--remove", "remove these builds"),
        ("-u", "--update", "add these files, in place of any copies with the same ids"),
        ("-p", "--purge", "remove every build that was cached under these paths"),
    ):
        parser.add_argument(
            short, long, metavar="FILE,...", action="extend", type=_paths, default=[], help=summary
        )
    parser.add_argument("-P", "--purge-all", action="store_true", help="empty the cache")
    parser.add_argument(
        "--prune",
        metavar="AGE",
        type=_age,
        help="remove what has not been recorded or added for this long, such as 12h, 30d or 8w",
    )
    parser.add_argument("--size", action="store_true", help="say how much the cache holds")
    parser.add_argument("-l", "--list", action="store_true", help="list what the cache holds")
    parser.add_argument(
        "-M", "--missing", metavar="RECORDING", help="list its build ids that the cache lacks"
    )
    parser.add_argument(
        "--debuginfod",
        nargs="?",
        const="",
        metavar="URLS",
        help="with -a or -u: download and keep the debug file too (default: $DEBUGINFOD_URLS)",
    )
    parser.add_argument(
        "--target-ns", type=positive, metavar="PID", help="paths are as this process sees them"
    )
    parser.add_argument("-f", "--force", action="store_true", help="read another user's recording")
    parser.add_argument("-v", "--verbose", action="count", default=0, help="name each change")


def _paths(text: str) -> list[str]:
    return [text] if os.path.exists(text) else [path for path in text.split(",") if path]


def _age(text: str) -> float:
    """In seconds."""
    parts = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhdw])", text.strip().lower())
    if parts is None:
        raise argparse.ArgumentTypeError(f"takes a number with s, m, h, d or w, not '{text}'")
    return float(parts[1]) * _SECONDS[parts[2]]


def run(args: argparse.Namespace) -> int:
    changes = (
        (args.add, _add),
        (args.remove, _remove),
        (args.purge, _purge),
        (args.update, _update),
    )
    removes = args.purge_all or args.prune is not None
    if not (removes or args.size or args.list or args.missing or any(each for each, _ in changes)):
        raise UsageError("say what to do: -a, -r, -u, -p, -P, --prune, --size, -l or -M")
    cache = BuildIdCache(args.buildid_dir)
    held = CacheEntries(cache.root)
    failures = []
    for paths, change in changes:
        for path in paths:
            try:
                change(cache, _File.named(path, args.target_ns), args)
            except OSError as error:
                failures.append(f"{error.filename or path}: {error.strerror}")
            except ReperfError as error:
                failures.append(str(error))
    if args.purge_all:
        log.debug("removed %d builds", len(held.empty()))
    if args.prune is not None:
        log.info("removed %d builds", len(held.prune(args.prune)))
    if args.list:
        for entry in held.entries():
            print(f"{entry.build_id or 'no-build-id'} {printable(entry.path)}")
    if args.size:
        size = f"{held.size() / 1e6:.1f} MB"
        print(f"{size} in {len(held.entries())} builds, in {printable(cache.root)}")
    if args.missing:
        _list_missing(cache, args.missing, args.force)
    if failures:
        raise ReperfError("; ".join(failures))
    return 0


def _add(cache: BuildIdCache, file: _File, args: argparse.Namespace, replace: bool = False) -> None:
    build_id = cache.add_file(ElfFile.open(file.here), file.recorded, replace)
    log.debug("added %s %s", build_id, file.here)
    if args.debuginfod is not None:
        _add_debug_file(cache, file.recorded, build_id, args.debuginfod)


def _add_debug_file(cache: BuildIdCache, path: str, build_id: BuildId, urls: str) -> None:
    from reperf.objects.store import ObjectStore

    if urls:
        os.environ["DEBUGINFOD_URLS"] = urls
    ref = ObjectRef(ObjectKind.FILE, path, os.path.basename(path), build_id)
    code = ObjectStore(SymbolOptions(buildid_dir=cache.root), RecordedHost()).open(ref)
    for part in code.parts():
        if part.role == DEBUG and part.build_id:
            cache.add(part, part.build_id)
    if code.debug_file() is None:
        log.warning("no debug file was found for %s", path)


def _update(cache: BuildIdCache, file: _File, args: argparse.Namespace) -> None:
    _add(cache, file, args, replace=True)


def _remove(cache: BuildIdCache, file: _File, args: argparse.Namespace) -> None:
    binary, held = ElfFile.open(file.here), CacheEntries(cache.root)
    if held.remove(binary.build_id) if binary.build_id else _remove_copy(held, binary):
        log.debug("removed %s %s", binary.build_id, file.here)
    else:
        log.warning("%s was not in the cache", file.here)


def _remove_copy(held: CacheEntries, binary: ElfFile) -> list[Entry]:
    return held.remove_copy(take_fingerprint(binary, os.stat(binary.path)))


def _purge(cache: BuildIdCache, file: _File, args: argparse.Namespace) -> None:
    held = CacheEntries(cache.root)
    entries = held.purge(file.recorded)
    with suppress(OSError, ReperfError):  # the path need not lead to a binary any more
        if (binary := ElfFile.open(file.here)).build_id is None:
            entries += _remove_copy(held, binary)
    for entry in entries:
        log.debug("removed %s %s", entry.build_id, entry.path)
    if not entries:
        log.warning("%s was not in the cache", file.here)


def _list_missing(cache: BuildIdCache, recording: str, force: bool) -> None:
    from reperf.cli.commands.buildid_list import print_ids
    from reperf.session.inventory import recorded_ids
    from reperf.session.session import ReadOptions, Session

    options = ReadOptions(SymbolOptions(buildid_dir=cache.root), force=force)
    with Session.open(recording, options) as session:
        rows = recorded_ids(session)
    print_ids([row for row in rows if row.build_id and not cache.holds(row.build_id)])
