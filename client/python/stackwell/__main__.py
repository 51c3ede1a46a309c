"""Profiles a program that does not import the library. The options come from the environment."""

import os
import runpy
import sys
import types

from . import _lifecycle, status

USAGE = "usage: python -m stackwell SCRIPT [ARGUMENT...]\n       python -m stackwell -m MODULE [ARGUMENT...]"


def main() -> None:
    is_module = sys.argv[1:2] == ["-m"]
    sys.argv = sys.argv[2 if is_module else 1:]
    if not sys.argv or sys.argv[0].startswith("-"):
        sys.exit(USAGE)
    if not _lifecycle.start_for_whole_program():
        print(f"stackwell: not profiling: {status().problem}", file=sys.stderr)
    # Importing multiprocessing made this name an alias of __main__, which runpy is about to replace.
    alias = sys.modules["__mp_main__"] = types.ModuleType("__mp_main__")
    vars(alias)["__getattr__"] = lambda name: getattr(sys.modules["__main__"], name)
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
