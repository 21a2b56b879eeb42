"""Compiles every module that has a `.pxd` beside it. REPERF_MINIMAL=1 compiles nothing."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

SHARED_RUNTIME = "reperf.base._shared"
C_FOLDER = Path("build/c")
C_FLAGS = ["-O2", "-g0", "--param=max-inline-insns-single=600"]
DIRECTIVES = {
    "language_level": 3,
    "wraparound": False,
    "initializedcheck": False,
    "binding": False,
    "auto_pickle": False,
}
JOBS = len(os.sched_getaffinity(0))
COMPILE_FAILED = """
reperf could not compile its fast path: {}
It needs a C compiler and Python's headers (Debian: apt install gcc python3-dev).
For the slower build that needs neither: REPERF_MINIMAL=1 pip install --no-deps ."""


class BuildOrFail(build_ext):
    def build_extensions(self):
        try:
            self.try_compiler()
            translate(self.extensions)
            self.parallel = self.parallel or JOBS
            super().build_extensions()
        except (CCompilerError, ExecError, PlatformError, OSError) as error:
            sys.exit(COMPILE_FAILED.format(error))

    def try_compiler(self):
        """Fails at once, rather than after translating every module."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "probe.c").write_text("#include <Python.h>\n")
            self.compiler.compile([f"{folder}/probe.c"], output_dir=folder)


@contextmanager
def captured_errors(lines):
    """Takes what this process and its children write to standard error."""
    terminal = os.dup(2)
    with tempfile.TemporaryFile("w+") as file:
        os.dup2(file.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(terminal, 2)
            file.seek(0)
            # Cython suggests dropping bounds checks. They stay: our input is untrusted.
            lines += [line for line in file if "boundscheck(False)" not in line]
            sys.stderr.writelines(lines)


def translate(extensions):
    """Replaces each extension's Python source with C."""
    from Cython.Build import cythonize
    from Cython.Compiler import Options

    # A memoryview has room for this many dimensions, and is copied whenever it is passed.
    Options.buffer_max_dims = 2
    C_FOLDER.mkdir(parents=True, exist_ok=True)
    messages = []
    with captured_errors(messages):
        translated = cythonize(
            extensions,
            build_dir=str(C_FOLDER),
            include_path=["src"],
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=SHARED_RUNTIME,
            nthreads=JOBS,
            quiet=True,
        )
    if any("Exception check" in line for line in messages):
        sys.exit("A nogil function has no error value, so each call to it would take the GIL.")
    sources = {extension.name: extension.sources for extension in translated}
    for extension in extensions:
        extension.sources = sources[extension.name]


def compiled_modules():
    sources = {SHARED_RUNTIME: C_FOLDER / "_shared.c"}
    for path in sorted(Path("src").rglob("*.pxd")):
        if path.name != "types.pxd":
            sources[".".join(path.with_suffix("").parts[1:])] = path.with_suffix(".py")
    return [
        Extension(name, [str(path)], extra_compile_args=C_FLAGS) for name, path in sources.items()
    ]


if __name__ == "__main__":
    setup(
        ext_modules=[] if os.environ.get("REPERF_MINIMAL") == "1" else compiled_modules(),
        cmdclass={"build_ext": BuildOrFail},
    )
