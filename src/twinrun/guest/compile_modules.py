"""Compile source files to bytecode that is checked by its source's hash. None of them is run.

usage: compile_modules.py FOLDER, with a JSON table from each file to its new name on stdin
"""

import json
import os
import py_compile
import sys


def main() -> None:
    folder, mode = sys.argv[1], py_compile.PycInvalidationMode.CHECKED_HASH
    for source, name in json.load(sys.stdin).items():
        target = os.path.join(folder, name)
        if not py_compile.compile(source, target, invalidation_mode=mode, quiet=2):
            # An empty file says that there is no use in trying again.
            open(target, "wb").close()


if __name__ == "__main__":
    main()
