"""Read the commands that GitHub Actions runs on a change, with the make targets behind them."""

import re
from collections.abc import Iterator

from msgspec import Struct

from twinrun.project.discovery.commands import runs_in_script
from twinrun.project.discovery.declaration import Mention
from twinrun.project.files import ProjectFiles, Table, join, table, tables
from twinrun.project.recipes import Recipes
from twinrun.project.shell import commands_in

_ON_A_CHANGE = re.compile(r"\b(push|pull_request\w*|merge_group|workflow_call)\b")
_ONLY_FOR_TAGS = re.compile(r"tags(-ignore)?")
# These point at a job's services, which are not here. Something else may be at that address.
_FOR_A_SERVICE = re.compile(
    r"URL|URI|DSN|HOST|PORT|DATABASE|(^|_)(DB|PG)|POSTGRES|MYSQL|REDIS|MONGO"
)


class Step(Struct, frozen=True):
    """Shell text that CI runs, and whose failure it heeds."""

    script: str
    source: str
    job: str
    # What the workflow calls the job and the step.
    title: str
    # From the repository root.
    folder: str
    variables: dict[str, str]
    # The versions that its job installs with pip.
    pinned: tuple[str, ...]

    def mentions(self) -> Iterator[Mention]:
        for run in runs_in_script(self.script):
            place = f"the job `{self.job}`"
            yield run.mention(self.source, place, self.folder, self.pinned, self.variables)


def workflow_steps(files: ProjectFiles) -> Iterator[Step]:
    """Yield the steps that run in a project's folder, or in one above it."""
    for path in files.root.matching(r"\.github/workflows/[^/]+\.ya?ml"):
        workflow = files.root.document(path) or {}
        if _runs_on_a_change(workflow):
            for name, job in table(workflow, "jobs").items():
                yield from _job_steps(files, path, str(name), table(job), workflow)


def _runs_on_a_change(workflow: Table) -> bool:
    # YAML reads a bare `on` as true.
    events = next((value for key, value in workflow.items() if str(key) in ("on", "True")), "push")
    if isinstance(events, dict):
        events = [
            name
            for name, filters in events.items()
            if not (table(filters) and all(_ONLY_FOR_TAGS.fullmatch(str(key)) for key in filters))
        ]
    return _ON_A_CHANGE.search(str(events)) is not None


def _job_steps(files: ProjectFiles, path: str, name: str, job: Table, top: Table) -> Iterator[Step]:
    defaults = table(top, "defaults", "run") | table(job, "defaults", "run")
    steps = tables(job.get("steps"))
    commands = commands_in("\n".join(str(step.get("run", "")) for step in steps))
    installed = [word for each in commands if "pip install" in str(each) for word in each.args]
    # Only a pin says something: the other words may be options' values, or install tools.
    pinned = tuple(word for word in installed if re.match(r"[\w.-]+[=~<]=|flake8-|types-", word))
    for step in steps:
        where = (defaults | step).get("working-directory", ".") if "run" in step else "."
        folder = join(".", str(where))
        if folder not in files.folders or (job | step).get("continue-on-error") is True:
            continue
        variables = {
            str(key): str(value).lower() if isinstance(value, bool) else str(value)
            for key, value in (table(top, "env") | table(job, "env") | table(step, "env")).items()
            if "${{" not in str(value)
            and not ("services" in job and _FOR_A_SERVICE.search(str(key)))
        }
        title = f"{name} {job.get('name', '')} {step.get('name', '')}"
        for script in Recipes(files.at(folder)).heeded(_script_of(step)):
            yield Step(script, path, name, title, folder, variables, pinned)


def _script_of(step: Table) -> str:
    """Return a step's shell text, or the command that a well-known action runs."""
    action, given = str(step.get("uses", "")).partition("@")[0].lower(), table(step, "with")
    paths = str(given.get("src", "."))
    if action.endswith("/ruff-action"):
        version = str(given.get("version", ""))
        tool = f"ruff@{version}" if re.fullmatch(r"[\d.]+", version) else "ruff"
        return " ".join(f"uvx {tool} {given.get('args', 'check')} {paths}".split())
    if action == "psf/black":
        return f"uvx black {given.get('options', '--check --diff')} {paths}"
    if action in ("pre-commit/action", "j178/prek-action"):
        return "pre-commit run --all-files"
    return str(step.get("run", ""))
