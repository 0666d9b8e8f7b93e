"""Run short scripts that only import and inspect, and say how each one ended.

Usage: run_proofs.py REQUEST ANSWER. The answer has null for a script that passed.
"""

from __future__ import annotations

import json
import os
import sys


def failure_of(script: str) -> str | None:
    try:
        exec(compile(script, "<reproduction>", "exec"), {"__name__": "__main__"})
    except BaseException as error:
        # An import error ends with the module's place on disk.
        text = str(error).split(" (/")[0]
        return f"{type(error).__name__}: {text}" if text else type(error).__name__
    return None


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)
    answer_path = sys.argv[2]
    del sys.argv[1:]
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [*(path for path in sys.path if path != here), *request["fallbacks"]]
    failures = [failure_of(script) for script in request["scripts"]]
    with open(answer_path, "w", encoding="utf-8") as file:
        json.dump(failures, file)
    # An import may have started threads that never end.
    os._exit(0)


if __name__ == "__main__":
    main()
