"""Run a test runner as the user would, under the plan that TWINRUN_SUITE_PLAN names.

usage: twinrun_launch.py (-m MODULE | SCRIPT) [ARGUMENT...]
"""

import os
import runpy
import sys
from importlib import import_module


def main() -> None:
    is_module = sys.argv[1] == "-m"
    del sys.argv[: 2 if is_module else 1]
    target = sys.argv[0]
    # Last on the path, and not in PYTHONPATH, which is the project's and its subprocesses'.
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [*(folder for folder in sys.path if folder != here), here]
    sys.path.insert(0, os.getcwd() if is_module else os.path.dirname(os.path.abspath(target)))

    recorder = import_module("twinrun_suite.recorder").current()
    if recorder.plan.replay:
        recorder.journal = import_module("twinrun_replay.session").start_replay(
            recorder.plan.replay
        )
    if recorder.plan.runner == "unittest":
        if recorder.journal:
            import_module("twinrun_replay.runners").take_over_unittest(recorder.journal)
        import_module("twinrun_suite.unittest_hooks").install(recorder)
        if "--keepdb" in sys.argv:
            sys.argv.remove("--keepdb")
            import_module("twinrun_suite.databases").use_own_databases(recorder.plan)
    with recorder.running():
        if not recorder.has_work:
            return
        if is_module:
            runpy.run_module(target, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(target, run_name="__main__")


if __name__ == "__main__":
    main()
