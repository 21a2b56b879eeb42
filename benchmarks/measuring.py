"""What one run of a program costs."""

import os
import subprocess
import tempfile
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def cost(*command, stdin=None):
    """Its output is thrown away, and it starts with an empty cache folder."""
    quiet = {"stdin": stdin, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "XDG_CACHE_HOME": cache, "DEBUGINFOD_URLS": ""}
        start = time.perf_counter()
        with subprocess.Popen(list(map(str, command)), env=environment, **quiet) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    assert status == 0, command
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def median_cost(rounds, *command):
    return sorted(cost(*command) for _ in range(rounds))[rounds // 2]
