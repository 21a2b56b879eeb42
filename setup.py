"""Compiles every module that has a `.pxd` beside it. REPERF_MINIMAL=1 compiles nothing."""

import contextlib
import io
import os
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

SHARED_RUNTIME = "reperf.native._shared"
C_FOLDER = "build/c"
C_FLAGS = ["-O2", "-g0"]
DIRECTIVES = {
    "language_level": 3,
    "wraparound": False,
    "initializedcheck": False,
    "binding": False,
    "auto_pickle": False,
}
COMPILE_FAILED = """
reperf could not compile its fast path: {}
It needs a C compiler and Python's headers (Debian: apt install gcc python3-dev).
For the slower build that needs neither: REPERF_MINIMAL=1 pip install --no-deps ."""


class BuildOrFail(build_ext):
    def run(self):
        self.parallel = self.parallel or os.cpu_count()
        try:
            super().run()
        except (CCompilerError, ExecError, PlatformError, OSError) as error:
            sys.exit(COMPILE_FAILED.format(error))


def compiled_modules():
    from Cython.Build import cythonize
    from Cython.Compiler import Options

    # A memoryview has room for this many dimensions, and is copied whenever it is passed.
    Options.buffer_max_dims = 2
    sources = [path.with_suffix(".py") for path in sorted(Path("src").rglob("*.pxd"))]
    modules = [
        Extension(".".join(path.with_suffix("").parts[1:]), [str(path)], extra_compile_args=C_FLAGS)
        for path in sources
        if path.name != "types.py"
    ]
    Path(C_FOLDER).mkdir(parents=True, exist_ok=True)
    modules.append(Extension(SHARED_RUNTIME, [f"{C_FOLDER}/_shared.c"], extra_compile_args=C_FLAGS))
    messages = io.StringIO()
    try:
        with contextlib.redirect_stderr(messages):
            extensions = cythonize(
                modules,
                build_dir=C_FOLDER,
                include_path=["src"],
                compiler_directives=DIRECTIVES,
                shared_utility_qualified_name=SHARED_RUNTIME,
                quiet=True,
            )
    finally:
        for line in messages.getvalue().splitlines():
            if "boundscheck(False)" not in line:  # the checks stay: our input is untrusted
                print(line, file=sys.stderr)
    if "Exception check" in messages.getvalue():
        sys.exit("A nogil function has no error value, so each call to it would take the GIL.")
    return extensions


setup(
    ext_modules=[] if os.environ.get("REPERF_MINIMAL") == "1" else compiled_modules(),
    cmdclass={"build_ext": BuildOrFail},
)
