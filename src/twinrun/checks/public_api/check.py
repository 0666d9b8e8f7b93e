"""`public-api`: public names that a change removes or renames, and signatures that it breaks."""

import re

from twinrun.checks.protocol import PairCheck, Task
from twinrun.checks.public_api import selection
from twinrun.checks.public_api.compare import Comparison
from twinrun.checks.public_api.findings import Standing, Trial, observations, stands
from twinrun.checks.public_api.library import Library
from twinrun.checks.public_api.rank import ranked
from twinrun.checks.tests.asking import with_intent
from twinrun.model.check import ExecutedOn, Outcome, Status
from twinrun.runtime.script import run_scripts
from twinrun.runtime.session import Work
from twinrun.runtime.side import Side
from twinrun.system.errors import UnavailableError

_PACKAGED = re.compile(rb"^\[(project|build-system|tool\.poetry)\]", re.MULTILINE)
_NOT_PACKAGED = re.compile(rb"^package(-mode)?\s*=\s*false", re.MULTILINE)


class PublicApi(PairCheck):
    default_timeout = 120

    def inputs(self, side: Side, task: Task) -> object | None:
        return (side.source.identity, side.config, task.request.checks) if _has_code(task) else None

    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        if base is None:
            return Outcome.not_applicable("no base", "there is no base to compare with")
        if not _has_code(task):
            return Outcome.not_applicable("no code changed", "no Python file changed")
        if task.id not in task.request.checks and not _is_package(base):
            return Outcome.not_applicable(
                "not a package", "nothing installs this project to import it"
            )
        old = Library(base.source, base.import_roots, head.environment.record.name)
        new = Library(head.source, head.import_roots, head.environment.record.name)
        changed = selection.changed_modules(old, task.focus)
        if not changed:
            return Outcome.not_applicable(
                "no module changed", "no module that base ships has changed"
            )
        for module in sorted(changed & new.paths.keys()):
            if new.parsed(module).is_invalid and old.parsed(module).ok:
                reason = f"{new.paths[module]} does not parse: {new.parsed(module).error}"
                return Outcome(status=Status.FAILED, reason=reason, remedy="Correct that file.")
        modules = selection.affected_modules(old, new, changed)
        losses = ranked(Comparison(old, new).losses(modules), task.diff)
        scripts = [loss.proof for loss, _ in losses]
        trials, executed_on = self._try(scripts, base, head, task)
        standing = [
            Standing(loss, intent, trial)
            for (loss, intent), trial in zip(losses, trials, strict=True)
            if stands(loss, trial)
        ]
        return Outcome(
            observations=with_intent(observations(standing, old, new, task.diff), base, head, task),
            explored={"modules": len(modules | changed)},
            executed_on=executed_on,
            repeatable=None not in trials,
        )

    def _try(
        self, scripts: list[str], base: Side, head: Side, task: Task
    ) -> tuple[list[Trial | None], ExecutedOn | None]:
        """Run the scripts on both sides. With no sandbox or environment, there are no trials."""
        failures, executed_on = [], None
        try:
            for side in (base, head) if scripts else ():
                with side.session(Work.GENERATED) as session:
                    results = run_scripts(
                        session,
                        scripts,
                        seconds=self.timeout(task),
                        import_roots=side.import_roots,
                        prelude=_importing(scripts),
                    )
                    if not all(each.passed or each.error for each in results):
                        return [None] * len(scripts), None
                    # An import error ends with the module's place on disk.
                    failures.append([e.error and str(e.error).split(" (/")[0] for e in results])
                    executed_on = session.executed_on
        except UnavailableError:
            return [None] * len(scripts), None
        return [Trial(*pair) for pair in zip(*failures, strict=True)], executed_on


def _importing(scripts: list[str]) -> str:
    """Return a program that imports the scripts' packages, so that each script need not."""
    names = sorted(set(re.findall(r"(?m)^(?:from|import) (\w+)", "\n".join(scripts))))
    return "".join(f"try: import {name}\nexcept BaseException: pass\n" for name in names)


def _has_code(task: Task) -> bool:
    return any(path.endswith(".py") for path in task.focus.paths)


def _is_package(side: Side) -> bool:
    manifest = side.read("pyproject.toml") or b""
    if _NOT_PACKAGED.search(manifest):
        return False
    legacy = side.read("setup.py") or b"[metadata]" in (side.read("setup.cfg") or b"")
    return bool(legacy or _PACKAGED.search(manifest))


CHECK = PublicApi()
