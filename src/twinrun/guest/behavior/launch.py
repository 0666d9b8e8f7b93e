"""Run the named sibling module without putting it on `sys.path`. Its setup is a line of stdin."""

import importlib
import json
import sys
import types

PACKAGE = "_twinrun_behavior"

if __name__ == "__main__":
    package = sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
    package.__path__ = [sys.path.pop(0)]
    setup = json.loads(sys.stdin.buffer.readline())
    module = importlib.import_module(f"{PACKAGE}.{sys.argv[1]}")
    del sys.argv[1:]
    module.main(setup)
