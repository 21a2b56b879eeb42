"""The entry point. It imports next to nothing, since start-up time is part of every command."""

import sys

from reperf import __version__


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments in (["version"], ["--version"], ["-v"]):
        print(f"reperf version {__version__}")
        return 0
    import gc

    # We make many lasting objects and few cycles, so frequent searches for those only cost time.
    gc.set_threshold(200_000)
    from reperf.cli.dispatch import dispatch

    status = dispatch(arguments)
    gc.freeze()
    return status
