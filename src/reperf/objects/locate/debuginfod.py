"""Downloads binaries and debug files by build id, into the cache that gdb and elfutils use."""

import logging
import math
import os
import tempfile
import threading
import time
from base64 import b64encode
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from typing import BinaryIO
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import unquote

from reperf import __version__
from reperf.errors import CorruptInput, LimitExceeded, ReperfError
from reperf.files import atomic_output
from reperf.objects.build_id import BuildId
from reperf.objects.elf.file import ElfFile

log = logging.getLogger(__name__)

TIMEOUT = 3.0  # seconds, unless DEBUGINFOD_TIMEOUT says otherwise
MIN_PROGRESS = 16 << 10  # bytes within each timeout
MAX_SIZE = 8 << 30  # unless DEBUGINFOD_MAXSIZE says otherwise
MISS_SECONDS = 600  # unless the cache's own cache_miss_s says otherwise
PROGRESS_SECONDS = 2.0

_A_YEAR = 365 * 86400  # sockets take no infinite timeout


class _Server:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self.is_dead = False
        self.headers = headers
        scheme, separator, rest = url.partition("://")
        if not separator:
            scheme, rest = "http", url
        place, slash, path = rest.partition("/")
        user, _, host = place.rpartition("@")
        self.url = f"{scheme}://{host}{slash}{path}".rstrip("/")  # never printed with a password
        if user:
            self.headers["Authorization"] = "Basic " + b64encode(unquote(user).encode()).decode()

    def open(self, path: str, timeout: float) -> HTTPResponse:
        """Speaks HTTP alone, so that no redirect can lead to a local file."""
        opener = request.OpenerDirector()
        handlers = (
            request.ProxyHandler,
            request.UnknownHandler,
            request.HTTPHandler,
            request.HTTPSHandler,
            request.HTTPRedirectHandler,
            request.HTTPDefaultErrorHandler,
            request.HTTPErrorProcessor,
        )
        for handler in handlers:
            opener.add_handler(handler())
        query = request.Request(self.url + path)
        for name, value in self.headers.items():
            query.add_unredirected_header(name, value)
        response: HTTPResponse = opener.open(query, timeout=timeout)
        return response


class Debuginfod:
    """Threads may fetch side by side. A server that fails once is not asked again."""

    def __init__(self, urls: str) -> None:
        # Words such as ima:enforcing set policies in elfutils, and are not servers.
        words = [word for word in dict.fromkeys(urls.split()) if not word.startswith("ima:")]
        self._servers = [_Server(word, _headers()) for word in words]
        self._root = _cache_root()
        self._timeout = min(_limit("DEBUGINFOD_TIMEOUT", TIMEOUT), _A_YEAR)
        self._max_time = _limit("DEBUGINFOD_MAXTIME", math.inf)
        self._max_size = _limit("DEBUGINFOD_MAXSIZE", MAX_SIZE)
        self._lock = threading.Lock()
        self._has_announced = False

    def fetch(self, build_id: BuildId, kind: str, label: str) -> str | None:
        """The path of the verified "executable" or "debuginfo" file."""
        path = os.path.join(self._root, str(build_id), kind)
        with suppress(OSError, ReperfError):
            # An empty file stands for a miss.
            if os.path.getsize(path) == 0 and self._is_fresh(path):
                log.debug("%s: debuginfod had no %s a short while ago", label, kind)
                return None
            _verify(ElfFile.open(path), build_id, kind)  # a damaged file is downloaded again
            return path
        misses = 0
        for server in self._servers:
            if not server.is_dead:
                self._announce()
                found = self._ask(server, build_id, path, f"{kind} of {label}")
                if found:
                    return path
                misses += found is not None
        if misses == len(self._servers):
            with suppress(OSError):
                self._make_folder(path)
                with atomic_output(path, 0o600):
                    pass
        return None

    def _ask(self, server: _Server, build_id: BuildId, path: str, title: str) -> bool | None:
        """Whether the server has the file. None if we did not find out."""
        try:
            query = f"/buildid/{build_id}/{os.path.basename(path)}"
            with server.open(query, self._timeout) as response:
                self._make_folder(path)
                # It has no name, since Ctrl-C ends this thread with no chance to clean up.
                with tempfile.TemporaryFile(dir=os.path.dirname(path)) as download:
                    self._copy(response, download, title)
                    download.flush()
                    file = ElfFile.from_file(download, server.url + query)
                    _verify(file, build_id, os.path.basename(path))
                    with atomic_output(path, 0o600) as output:
                        output.writelines(file.chunks())
            return True
        except HTTPError as error:
            error.close()
            if error.code == 404:
                log.debug("%s has no %s", server.url, title)
                return False
            self._give_up(server, f"HTTP {error.code}")
        except ReperfError as error:
            log.warning("the downloaded %s is not used: %s", title, error)
        except (OSError, HTTPException, ValueError) as error:
            cause = error.reason if isinstance(error, URLError) else error
            is_slow = isinstance(cause, TimeoutError)
            hint = f"no answer in {self._timeout:g} s (DEBUGINFOD_TIMEOUT allows longer)"
            self._give_up(server, hint if is_slow else str(cause))
        return None

    def _copy(self, response: HTTPResponse, output: BinaryIO, title: str) -> None:
        promised = response.length
        of_total = f" of {promised / 1e6:.1f}" if promised else ""
        log.info("downloading the %s%s", title, f" ({promised / 1e6:.1f} MB)" if promised else "")
        size = checked_size = 0
        started_at = checked_at = shown_at = time.monotonic()
        while max(size, promised or 0) <= self._max_size:
            chunk = response.read1(1 << 20)
            if not chunk:
                if size < (promised or 0):
                    raise CorruptInput("the download was cut short")
                return
            output.write(chunk)
            size += len(chunk)
            now = time.monotonic()
            if size - checked_size >= MIN_PROGRESS:
                checked_size, checked_at = size, now
            elif now - checked_at > self._timeout:
                raise TimeoutError
            if now - started_at > self._max_time:
                raise LimitExceeded("the download took longer than DEBUGINFOD_MAXTIME")
            if now - shown_at > PROGRESS_SECONDS:
                log.info("%s: %.1f%s MB", title, size / 1e6, of_total)
                shown_at = now
        raise LimitExceeded(f"it is over {self._max_size:.0f} bytes (see DEBUGINFOD_MAXSIZE)")

    def _make_folder(self, path: str) -> None:
        os.makedirs(self._root, mode=0o700, exist_ok=True)
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)

    def _is_fresh(self, miss: str) -> bool:
        seconds: float | None = None
        with suppress(OSError), open(os.path.join(self._root, "cache_miss_s"), "rb") as setting:
            seconds = _number(setting.read(20))
        return time.time() - os.path.getmtime(miss) < (MISS_SECONDS if seconds is None else seconds)

    def _announce(self) -> None:
        with self._lock:
            if not self._has_announced:
                log.info("asking debuginfod at %s", ", ".join(s.url for s in self._servers))
            self._has_announced = True

    def _give_up(self, server: _Server, cause: str) -> None:
        with self._lock:
            if not server.is_dead:
                log.warning("giving up on debuginfod at %s: %s", server.url, cause)
            server.is_dead = True


def _verify(file: ElfFile, wanted: BuildId, kind: str) -> None:
    if not (file.build_id and wanted.matches(file.build_id)):
        raise CorruptInput(f"{file.path}: has build id {file.build_id}, not {wanted}")
    is_cut = any(
        each.offset + each.size > file.size for each in file.sections if file.has_data(each.name)
    )
    if is_cut or not file.sections:
        raise CorruptInput(f"{file.path}: is cut short")
    has_names = file.has_data(".symtab") or file.has_data(".debug_info")
    if not (file.has_code if kind == "executable" else has_names):
        raise CorruptInput(f"{file.path}: has the build id, but is no {kind} file")


def _number(text: str | bytes | None) -> float | None:
    """A whole number of at least 0, as elfutils reads its settings."""
    try:
        return max(int(text), 0) if text else None
    except ValueError:
        return None


def _limit(variable: str, default: float) -> float:
    """Zero or less means no limit."""
    number = _number(os.environ.get(variable))
    return default if number is None else number or math.inf


def _headers() -> dict[str, str]:
    headers = {"User-Agent": f"reperf/{__version__}"}
    if path := os.environ.get("DEBUGINFOD_HEADERS_FILE"):
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            fields = (line.partition(":") for line in file)
            headers |= {name.strip(): value.strip() for name, colon, value in fields if colon}
    return headers


def _cache_root() -> str:
    old = os.path.expanduser("~/.debuginfod_client_cache")
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    default = old if os.path.isdir(old) else os.path.join(caches, "debuginfod_client")
    return os.environ.get("DEBUGINFOD_CACHE_PATH") or default
