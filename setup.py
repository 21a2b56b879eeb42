"""Compiles every module that has a `.pxd` beside it, and links them into one library.

REPERF_MINIMAL=1 compiles nothing.
"""

import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

LIBRARY = "reperf._compiled"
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
    def build_extension(self, library):
        try:
            self.try_compiler()
            sources = compiled_modules()
            modules = translate({LIBRARY: write_module_list(sources), **sources})
            library.sources = modules.pop(LIBRARY)
            with ThreadPoolExecutor(JOBS) as pool:
                objects = list(pool.map(self.compile_module, modules, modules.values()))
            library.extra_objects = library.depends = objects
            super().build_extension(library)
        except (CCompilerError, ExecError, PlatformError, OSError) as error:
            sys.exit(COMPILE_FAILED.format(error))

    def compile_module(self, name, sources):
        """Returns its object file. The entry point is named as `compiled_modules.py` expects."""
        (target,) = self.compiler.object_filenames(sources, output_dir=self.build_temp)
        if self.force or is_older(target, [*sources, __file__]):
            entry_point = f"PyInit_{name.rpartition('.')[2]}", f"PyInit_{name.replace('.', '_')}"
            self.compiler.compile(sources, self.build_temp, [entry_point], extra_postargs=C_FLAGS)
        return target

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


def is_older(target, sources):
    newest = max(map(os.path.getmtime, sources))
    return not os.path.exists(target) or os.path.getmtime(target) < newest


def write_module_list(names):
    """The source of the library's own module. It is left alone if it has not changed."""
    path, text = C_FOLDER / "_compiled.py", f"MODULES = frozenset({sorted(names)})\n"
    C_FOLDER.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
    return path


def translate(sources):
    """From each module's Python source to a list of its C source."""
    from Cython.Build import cythonize
    from Cython.Compiler import Options

    # A memoryview has room for this many dimensions, and is copied whenever it is passed.
    Options.buffer_max_dims = 2
    # All modules must agree on that, and only a forked worker inherits it.
    multiprocessing.set_start_method("fork", force=True)
    messages = []
    with captured_errors(messages):
        translated = cythonize(
            [Extension(name, [str(path)]) for name, path in sources.items()],
            build_dir=str(C_FOLDER),
            include_path=["src"],
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=SHARED_RUNTIME,
            nthreads=JOBS,
            quiet=True,
        )
    if any("Exception check" in line for line in messages):
        sys.exit("A nogil function has no error value, so each call to it would take the GIL.")
    return {extension.name: extension.sources for extension in translated}


def compiled_modules():
    sources = {SHARED_RUNTIME: C_FOLDER / "_shared.c"}
    for path in sorted(Path("src").rglob("*.pxd")):
        if path.name != "types.pxd":
            sources[".".join(path.with_suffix("").parts[1:])] = path.with_suffix(".py")
    return sources


if __name__ == "__main__":
    setup(
        ext_modules=[] if os.environ.get("REPERF_MINIMAL") == "1" else [Extension(LIBRARY, [])],
        cmdclass={"build_ext": BuildOrFail},
    )
