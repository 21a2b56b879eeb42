"""Runs a fuzz target: `python fuzz/NAME.py CORPUS_FOLDER [SECONDS]`. It needs atheris.

Coverage comes from the interpreted build. The inputs that it finds then go through the compiled
one, whose integers wrap. Any exception but a ReperfError is a finding.

A target ends with `harness.run(parse, seeds)`, and imports reperf only inside those two functions.
"""

import faulthandler
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
Target = Callable[[bytes], object]


def run(parse: Target, seeds: Callable[[], Iterable[bytes]]) -> None:
    logging.disable()
    sys.path.append(str(ROOT / "tests"))
    corpus = Path(sys.argv[1])
    seconds = sys.argv[2] if len(sys.argv) > 2 else "300"
    if os.environ.get("REPERF_FUZZING"):
        _fuzz(parse, seeds, corpus, seconds)
    with tempfile.TemporaryDirectory() as folder:
        skipped = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(ROOT / "src/reperf", f"{folder}/reperf", ignore=skipped)
        path = f"{folder}:{folder}/reperf/standin"
        environment = {**os.environ, "REPERF_FUZZING": "1", "PYTHONPATH": path}
        status = subprocess.run([sys.executable, *sys.argv], env=environment).returncode
    _replay(parse, corpus)
    sys.exit(status)


def _fuzz(parse: Target, seeds: Callable[[], Iterable[bytes]], corpus: Path, seconds: str) -> None:
    import atheris

    corpus.mkdir(parents=True, exist_ok=True)
    # Without it, a module that is first imported in mid-run would go unwatched.
    atheris.instrument_imports(include=["reperf"]).__enter__()
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
        _attempt(parse, seed)
    limits = [f"-max_total_time={seconds}", "-timeout=60", "-rss_limit_mb=2048"]
    flags = [*limits, f"-artifact_prefix={corpus}/finding-", "-print_final_stats=1", "-verbosity=0"]
    atheris.Setup([sys.argv[0], str(corpus), *flags], lambda data: _attempt(parse, data))
    atheris.Fuzz()


def _replay(parse: Target, corpus: Path) -> None:
    import reperf

    if not reperf.COMPILED:
        sys.exit("compile reperf first: make compile")
    faulthandler.enable()
    inputs = sorted(corpus.iterdir())
    for path in inputs:
        try:
            _attempt(parse, path.read_bytes())
        except Exception as error:
            error.add_note(f"on the compiled build, with {path}")
            raise
    print(f"{len(inputs)} inputs passed through the compiled build")


def _attempt(parse: Target, data: bytes) -> None:
    from reperf.errors import ReperfError

    with suppress(ReperfError):
        parse(data)
