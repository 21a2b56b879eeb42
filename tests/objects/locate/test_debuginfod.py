"""Against servers of our own on loopback: a mock, and the real one from elfutils."""

import io
import os
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.elf_builder import ElfBuilder
from support.objects import (
    build_id_of,
    mostly,
    names_at,
    open_object,
    open_store,
    script,
    split_debug,
    stacks_in,
)
from support.perfdata_builder import PerfDataBuilder
from support.programs import DWARF, THREE_CALLS, compile_program, perf_record
from support.tools import reperf, run, tool

from reperf.objects.build_id import BuildId
from reperf.objects.identity import ObjectKind, ObjectRef

ID = b"12345678"
APP = ElfBuilder(build_id=ID).function("spin", 0x1000).build()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "60")
    return tmp_path / "debuginfod_client"


@contextmanager
def serving(answer):
    """`answer(request)` gives a body, or None for 404. Yields the URL and the paths asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = answer(self)
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def stripped(tmp_path_factory):
    """A stripped program with 20 idle libraries: its recording, id and debug file."""
    folder = tmp_path_factory.mktemp("stripped")
    idle = compile_program(folder / "idle", "", "-shared", "-s", f"-Wl,--build-id=0x{ID.hex()}")
    libraries = [folder / f"libidle{n}.so" for n in range(20)]
    for number, library in enumerate(libraries):
        library.write_bytes(idle.read_bytes().replace(ID, b"idle %03d" % number))
    program = compile_program(folder / "app", THREE_CALLS, "-Wl,--no-as-needed", *libraries)
    debug = folder / "served" / "elsewhere"
    split_debug(program, debug)
    data = perf_record(folder / "perf.data", program, *DWARF, "-N", "--buildid-all")
    return data, build_id_of(program).hex(), debug


def report_with(url, data, **settings):
    return script(data, "--no-inline", env={"DEBUGINFOD_URLS": url, **settings})


@pytest.mark.heavy
def test_only_sampled_objects_are_fetched_and_only_once(stripped, cache):
    data, digits, debug = stripped
    with serving(lambda query: debug.read_bytes() if digits in query.path else None) as (
        url,
        asked,
    ):
        result = report_with(url, data)
        assert mostly(stacks_in(result.stdout), "leaf", "mid", "main")
        assert "downloading the debuginfo of app" in result.stderr
        assert (cache / digits / "debuginfo").read_bytes() == debug.read_bytes()
        assert sum(b"idle".hex() in path for path in asked) <= 2  # a sample may hit an initialiser
        asked.clear()
        assert report_with(url, data).stdout == result.stdout
        assert asked == []


@pytest.mark.heavy
def test_silent_server_costs_one_timeout_and_the_report_appears(stripped, cache):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        result = report_with(url, stripped[0], DEBUGINFOD_TIMEOUT=1)
    assert mostly(stacks_in(result.stdout), "[unknown]")
    assert result.stderr.count("giving up on debuginfod") == 1
    assert not cache.exists()


def test_miss_is_remembered_for_as_long_as_the_cache_says(monkeypatch, cache):
    with serving(lambda query: None) as (url, asked):
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        for _ in range(2):
            assert names_at(open_object("/gone", ID), 0x1000) == [None]
        assert asked == [f"/buildid/{ID.hex()}/{kind}" for kind in ("executable", "debuginfo")]
        (cache / "cache_miss_s").write_text("0\n")
        assert open_object("/gone", ID).binary() is None
        assert len(asked) == 3


def test_the_build_id_cache_takes_a_download(tmp_path):
    debug = ElfBuilder(build_id=ID).function("spin", 0x1000).section(".debug_info", b"1").build()
    cache = ("--buildid-dir", tmp_path / "ids", "buildid-cache")
    with serving(lambda request: debug) as (url, _):
        reperf(*cache, f"--debuginfod={url}", "-a", ElfBuilder(build_id=ID).write(tmp_path / "app"))
    assert [path.read_bytes() for path in (tmp_path / "ids").rglob("debug")] == [debug]


def test_failed_server_is_dropped_and_the_next_one_asked(monkeypatch, tmp_path):
    def hang_up(query):
        query.connection.shutdown(socket.SHUT_RDWR)
        query.wfile = io.BytesIO()

    def check_headers(query):
        sent = (query.headers["X-Team"], query.headers["Authorization"])
        return APP if sent == ("tools", "Basic dXNlcjpwYXNz") else None

    (tmp_path / "headers").write_bytes(b"X-Team: tools\r\n\r\n")
    monkeypatch.setenv("DEBUGINFOD_HEADERS_FILE", str(tmp_path / "headers"))
    with serving(hang_up) as (broken, asked), serving(check_headers) as (sound, _):
        monkeypatch.setenv("DEBUGINFOD_URLS", f"{broken} {sound.replace('//', '//user:pass@')}/")
        assert names_at(open_object("/gone", ID), 0x1000) == ["spin"]
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("body", "limit", "cause"),
    [
        (ElfBuilder(build_id=b"87654321").function("wrong", 0x1000).build(), "0", "has build id"),
        (b"<html>", "0", "not an ELF file"),
        (APP, "100", "DEBUGINFOD_MAXSIZE"),
    ],
    ids=["another id", "not ELF", "too large"],
)
def test_bad_download_is_neither_used_nor_kept(monkeypatch, cache, caplog, body, limit, cause):
    monkeypatch.setenv("DEBUGINFOD_MAXSIZE", limit)
    with serving(lambda query: body) as (url, _):
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        assert names_at(open_object("/gone", ID), 0x1000) == [None]
    assert cause in caplog.text
    assert [path for path in cache.rglob("*") if path.is_file()] == []


def test_stripped_file_does_not_pass_for_debug_information(monkeypatch, tmp_path):
    whole, program = compile_program(tmp_path / "whole", THREE_CALLS), tmp_path / "app"
    run(tool("strip"), "-o", program, whole)
    with (
        serving(lambda query: program.read_bytes()) as (useless, _),
        serving(lambda query: whole.read_bytes()) as (sound, _),
    ):
        monkeypatch.setenv("DEBUGINFOD_URLS", f"{useless} {sound}")
        assert open_object(program, build_id_of(program)).find_symbols("leaf")


def test_download_has_no_name_until_it_is_whole(monkeypatch, cache):
    """So that nothing is left when the process ends in mid-download."""
    seen = []
    monkeypatch.setattr(
        "reperf.objects.locate.debuginfod._verify",
        lambda *_: seen.append(os.listdir(cache / ID.hex())),
    )
    with serving(lambda query: APP) as (url, _):
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        assert open_object("/gone", ID).binary()
    assert seen == [[]]


def test_fetches_run_side_by_side_with_unpadded_ids(monkeypatch):
    together = threading.Barrier(3)

    def answer(query):
        if query.path.endswith("executable"):
            together.wait(30)

    ids = [BuildId((b"build %02d" % n).ljust(20, b"\0"), sized=False) for n in range(3)]
    with serving(answer) as (url, asked):
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        open_store().prefetch(ObjectRef(ObjectKind.FILE, "/gone", "gone", each) for each in ids)
    assert not together.broken
    assert {path.split("/")[2] for path in asked} == {each.data[:8].hex() for each in ids}


@pytest.mark.heavy
def test_a_report_fetches_an_early_and_a_late_object_side_by_side(tmp_path):
    together = threading.Barrier(2)

    def answer(query):
        if query.path.endswith("executable"):
            together.wait(30)

    data = PerfDataBuilder()
    for start in (0x10_0000, 0x20_0000):
        data.mmap(7, start, f"/gone/{start}", build_id=start.to_bytes(20))
        for _ in range(30_000):
            data.sample(7, start)
    with serving(answer) as (url, _):
        settings = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_TIMEOUT": "60", "REPERF_THREADS": "2"}
        result = reperf("report", "-i", data.write(tmp_path / "perf.data"), env=settings)
    assert "50.00%" in result.stdout
    assert not together.broken


@pytest.mark.heavy
def test_real_server_and_the_cache_that_elfutils_reads(stripped, tmp_path):
    data, digits, debug = stripped
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [tool("debuginfod"), "-F", debug.parent, "-p", str(port), "-d", tmp_path / "db"]
    find = (tool("debuginfod-find"), "debuginfo", digits)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for attempt in range(300):  # until it has scanned the folder
                settings = {
                    "DEBUGINFOD_URLS": url,
                    "DEBUGINFOD_CACHE_PATH": tmp_path / str(attempt),
                }
                if run(*find, env=settings, check=False).returncode == 0:
                    break
                time.sleep(0.2)
            assert mostly(stacks_in(report_with(url, data).stdout), "leaf", "mid", "main")
        finally:
            server.kill()
    found = run(*find, env={"DEBUGINFOD_URLS": url}).stdout.strip()
    assert found == f"{tmp_path}/debuginfod_client/{digits}/debuginfo"


@pytest.mark.parametrize("damaged", [APP[:-70], b"junk"], ids=["cut short", "no ELF file"])
def test_damaged_download_is_replaced(cache, monkeypatch, damaged):
    (cache / ID.hex()).mkdir(parents=True)
    (cache / ID.hex() / "executable").write_bytes(damaged)
    with serving(lambda request: APP) as (url, _):
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        assert names_at(open_object("/gone/app", ID), 0x1000) == ["spin"]
    assert (cache / ID.hex() / "executable").read_bytes() == APP
