import logging
import os
import signal
import threading
from functools import cache

import pytest
from hypothesis import settings
from support.tools import ROOT, unavailable

from reperf.errors import MissingLibrary
from reperf.kernel.refusals import blanket_refusal

pytest_plugins = ["fixtures.exports", "fixtures.recording", "fixtures.reports"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

RECORDING_FOLDERS = {ROOT / "tests" / name for name in ("live", "record", "stat")}
why_we_cannot_record = cache(blanket_refusal)


def pytest_runtest_setup(item):
    """Debian's kernels, and most containers, let an ordinary user open no event at all."""
    if RECORDING_FOLDERS & set(item.path.resolve().parents) and (cause := why_we_cannot_record()):
        unavailable(cause)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A library that reperf can do without, such as libdw, is missing as any oracle is."""
    try:
        return (yield)
    except MissingLibrary as error:
        return unavailable(str(error))


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """No test reads or fills the developer's caches, or asks a debuginfod server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup")))
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        for name in ("DEBUGINFOD_URLS", "DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def ordinary_signals():
    """A job in the background ignores these, and so would every program that a test starts."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)  # unlike ignoring, this ends at exec


@pytest.fixture
def no_new_threads(monkeypatch):
    """As at a limit on threads."""

    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)


@pytest.fixture(autouse=True)
def no_leftover_logging():
    """A command that ran in this process leaves its handler behind, on a stream that is closed."""
    yield
    logging.getLogger("reperf").handlers = []
    logging.getLogger("reperf").setLevel(logging.NOTSET)
