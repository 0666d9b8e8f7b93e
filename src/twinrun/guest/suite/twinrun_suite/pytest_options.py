"""Override the options that would cut a run short, vary it, or write into the repository.

They are set after parsing: as arguments, each would be an error without its plugin.
"""

from __future__ import annotations

import glob
import os
from typing import Any

from .plan import Plan

_OVERRIDES = {
    # Run every test, once, unattended.
    "continue_on_collection_errors": True,
    **dict.fromkeys(("lf", "failedfirst", "newfirst", "stepwise", "stepwise_skip"), False),
    **dict.fromkeys(("usepdb", "trace", "looponfail", "testmon", "picked"), False),
    "maxworkerrestart": "0",
    # Failures in the cheapest form, with no local variables, which may be secrets.
    "tbstyle": "native",
    "color": "no",
    **dict.fromkeys(("showlocals", "fulltrace"), False),
    # No report, and no rewriting of expected results.
    **dict.fromkeys(("xmlpath", "htmlpath", "resultlog", "report_log", "pastebin"), None),
    **dict.fromkeys(("allure_report_dir", "benchmark_save", "benchmark_json", "md_report"), None),
    **dict.fromkeys(("json_report", "benchmark_autosave", "store_durations", "profile"), False),
    **dict.fromkeys(("update_snapshots", "snapshot_update", "force_regen", "regen_all"), False),
}
# Both sides and every retry then draw the same inputs and order.
_SEEDS = {"randomly_seed": 1, "random_order_seed": "1", "hypothesis_seed": "1"}


def override_early(options: Any, arguments: list[str], plan: Plan) -> None:
    """Override pytest-cov's options, which it reads before anything else does."""
    if not getattr(options, "cov_source", None):
        return
    options.cov_report = {"": None}
    options.cov_append = False
    if not plan.coverage:
        options.no_cov = True
        arguments.append("--no-cov")


def override(config: Any, plan: Plan) -> None:
    options = config.option
    for name, value in _OVERRIDES.items():
        if hasattr(options, name):
            setattr(options, name, value)
    options.maxfail = int(plan.stop_at_failure)
    for name, seed in _SEEDS.items():
        if str(getattr(options, name, "")).startswith(("None", "default", "last")):
            setattr(options, name, seed)
    if getattr(options, "inline_snapshot", "") is None:
        options.inline_snapshot = "disable"
    if getattr(options, "log_file", "") != "" and (options.log_file or config.getini("log_file")):
        options.log_file = os.path.join(plan.folder, "pytest.log")
    if not hasattr(config, "workerinput"):
        # pytest keeps three runs' folders, and ours would push out the user's.
        options.basetemp = os.path.join(plan.scratch, "pytest-0")
    if plan.serial and hasattr(options, "numprocesses"):
        options.numprocesses, options.dist, options.distload, options.tx = 0, "no", False, []


def include_named(config: Any, plan: Plan) -> None:
    """Collect the files that the user named, beside all that is collected anyway."""
    for path in map(plan.absolute, plan.named):
        config.getini("python_files").append(glob.escape(path))
        places = [os.path.abspath(str(argument)) for argument in config.args]
        # pytest versions disagree about what overlapping arguments mean.
        if not any(path == place or path.startswith(place + os.sep) for place in places):
            config.args.append(path)
