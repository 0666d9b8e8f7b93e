"""Remove the .pyc files of this interpreter that cannot be loaded, and print their paths.

Usage: remove_damaged_bytecode.py FOLDER...
"""

import marshal
import os
import sys

HEADER_BYTES = 16


def is_damaged(path: str) -> bool:
    with open(path, "rb") as file:
        try:
            marshal.loads(file.read()[HEADER_BYTES:])
        except (EOFError, ValueError, TypeError):
            return True
    return False


def main() -> None:
    tag = f".{sys.implementation.cache_tag}"
    for top in sys.argv[1:]:
        for folder, _, names in os.walk(top):
            for name in names:
                path = os.path.join(folder, name)
                is_own = name.endswith(".pyc") and tag in name and not os.path.islink(path)
                if is_own and is_damaged(path):
                    os.unlink(path)
                    print(path)


if __name__ == "__main__":
    main()
