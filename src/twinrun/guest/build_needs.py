"""Ask a build backend what else an editable build needs.

Usage, in the project's folder: build_needs.py ANSWER BACKEND [BACKEND_PATH...]
"""

import functools
import importlib
import json
import os
import sys


def main() -> None:
    answer, name, *folders = sys.argv[1:]
    sys.path[:1] = map(os.path.abspath, folders)
    module, _, attribute = name.partition(":")
    backend = functools.reduce(
        getattr, filter(None, attribute.split(".")), importlib.import_module(module)
    )
    needs: object = getattr(backend, "get_requires_for_build_editable", list)()
    with open(answer, "w", encoding="utf-8") as file:
        json.dump(needs, file)


if __name__ == "__main__":
    main()
