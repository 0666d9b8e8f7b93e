"""Read what pytest-cov measured, when the project runs its tests under it."""

from __future__ import annotations

from typing import Any

from .plan import Plan


def _plugin(config: Any) -> Any:
    plugin = config.pluginmanager.get_plugin("_cov")
    return plugin if getattr(plugin, "cov_controller", None) else None


def take_threshold(config: Any, plan: Plan) -> float | None:
    """Return the project's threshold. A shard is not held to it, since it applies to the whole."""
    plugin = _plugin(config)
    threshold = plugin and plugin.options.cov_fail_under
    if threshold and plan.shard:
        plugin.options.cov_fail_under = 0
    return float(threshold) if threshold else None


def measure(config: Any, plan: Plan, threshold: float | None) -> dict[str, object] | None:
    plugin = _plugin(config)
    if plugin is None:
        return None
    coverage = plugin.cov_controller.cov
    data = coverage.get_data()
    files = {plan.relative(path): path for path in data.measured_files()}
    measured: dict[str, object] = {
        "threshold": threshold,
        "precision": getattr(plugin.options, "cov_precision", None) or coverage.config.precision,
        "total": plugin.cov_total,
        "lines": {name: data.lines(files[name]) or [] for name in plan.lines if name in files},
    }
    if threshold and plan.shard:
        measured["measurable"], measured["covered"] = _by_file(coverage, plan)
    return measured


def _by_file(coverage: Any, plan: Plan) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Read each file's coverage from the JSON report, which honours the project's exclusions."""
    import json
    import os

    path = os.path.join(plan.folder, "coverage.json")
    coverage.json_report(outfile=path, ignore_errors=True)
    with open(path, encoding="utf-8") as file:
        report = json.load(file)
    measurable, covered = {}, {}
    for shown, found in report["files"].items():
        name = plan.relative(os.path.abspath(shown))
        statements = set(coverage.analysis2(os.path.abspath(shown))[1])
        ran = statements.difference(found["missing_lines"])
        taken = [f"{a}>{b}" for a, b in found.get("executed_branches", ())]
        missed = [f"{a}>{b}" for a, b in found.get("missing_branches", ())]
        covered[name] = [*map(str, sorted(ran)), *taken]
        measurable[name] = [*map(str, sorted(statements)), *taken, *missed]
    return measurable, covered
