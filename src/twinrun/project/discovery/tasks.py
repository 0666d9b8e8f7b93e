"""The commands of other task runners: Hatch, PDM, Poe, taskipy, GitHub Actions and make."""

import re
from collections.abc import Collection, Iterator, Sequence

from twinrun.project.discovery.commands import UNKNOWN, calls_in_script
from twinrun.project.discovery.declaration import Mention
from twinrun.project.discovery.dependencies import dependency_group, extra, hatch_requirements
from twinrun.project.discovery.files import Files, join, strings
from twinrun.project.discovery.tools import ANALYZERS
from twinrun.project.files import Table, table, tables

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_OTHER_COMMANDS = r"unittest|manage\.py test|django test|hatch fmt|hatch check"
_NAMED_TOOL = re.compile(rf"[ /]({'|'.join(ANALYZERS)}|{_OTHER_COMMANDS})\b")
_MAKE_VARIABLE = re.compile(r"^(?:export )?(\w+)[ \t]*[:?]?=[ \t]*(.*)$", re.MULTILINE)
_RECIPE_FILES = ("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile")
_CHECK_SCRIPTS = ("scripts/check", "scripts/lint", "scripts/check.sh", "scripts/lint.sh")


def script_mentions(files: Files) -> Iterator[Mention]:
    path = join(files.project, "pyproject.toml")
    manifest = files.document(path) or {}
    own_file = join(files.project, "hatch.toml")
    for source, envs in (
        (own_file, table(files.document(own_file), "envs")),
        (path, table(manifest, "tool", "hatch", "envs")),
    ):
        for name, env in envs.items():
            requirements = _hatch_requirements(manifest, envs, name)
            for script, text in table(env, "scripts").items():
                place = f"the Hatch script `{name}:{script}`"
                yield from _mentions(_script(text), source, place, files.project, requirements)
    for runner, key in (("pdm", "scripts"), ("poe", "tasks"), ("taskipy", "tasks")):
        for name, task in table(manifest, "tool", runner, key).items():
            yield from _mentions(_script(task), path, f"the {runner} task `{name}`", files.project)


def workflow_mentions(files: Files, settled: Collection[str]) -> Iterator[Mention]:
    """YAML is slow to parse, so only workflows that may name a tool not yet settled are read."""
    paths = (path for path in files.source.files(".github") if _WORKFLOW.fullmatch(path))
    for path in sorted(paths):
        text = files.text(path)
        named = set(_NAMED_TOOL.findall(text))
        if "ruff format" in text:
            named.add("ruff-format")
        if named.difference(settled):
            workflow = files.document(path) or {}
            for name, job in table(workflow, "jobs").items():
                yield from _job_mentions(files, path, name, table(job), workflow)


def recipe_mentions(files: Files) -> Iterator[Mention]:
    """Recipes outlive the tools that they name, so these give arguments and declare nothing."""
    for name in (*_RECIPE_FILES, *_CHECK_SCRIPTS):
        text = files.text(path := join(files.project, name)).replace("\\\n", " ")
        variables = {key: value.strip("\"'") for key, value in _MAKE_VARIABLE.findall(text)}
        for key, value in variables.items():
            for spelling in (f"$({key})", f"${{{key}}}", f"{{{{{key}}}}}", f"${key} ", f"${key}\n"):
                text = text.replace(spelling, value + spelling[len(spelling.rstrip()) :])
        for line in re.sub(r"\{\{.*?\}\}", UNKNOWN, text).splitlines():
            if line[:1].isspace() or name in _CHECK_SCRIPTS:
                yield from _mentions(line.strip().lstrip("@"), path, name, files.project)


def _job_mentions(files: Files, path: str, name: str, job: Table, top: Table) -> Iterator[Mention]:
    defaults = table(top, "defaults", "run") | table(job, "defaults", "run")
    steps = list(tables(job.get("steps")))
    scripts = "\n".join(str(step.get("run", "")) for step in steps)
    installs = re.findall(r"pip install (.*)", scripts)
    installed = [word.strip("\"'") for line in installs for word in line.split()]
    # Only a pin says something: the other words may be options' values, or install tools.
    pinned = [word for word in installed if re.match(r"[\w.-]+[=~<]=|flake8-|types-", word)]
    for step in steps:
        folder = join(".", str((defaults | step).get("working-directory", ".")))
        if folder in files.folders and not (job | step).get("continue-on-error"):
            yield from _mentions(
                str(step.get("run", "")), path, f"the job `{name}`", folder, pinned
            )


def _mentions(
    script: str, source: str, place: str, folder: str, requirements: Sequence[str] = ()
) -> Iterator[Mention]:
    for call in calls_in_script(script):
        if "--exit-zero" not in call.words:
            yield Mention(
                tool=call.tool,
                words=call.words,
                program=call.program,
                source=source,
                place=place,
                folder=folder,
                requirements=(*call.requirements, *requirements),
                env=dict(call.variables),
            )


def _script(task: object) -> str:
    if isinstance(task, dict):
        kinds = ("cmd", "shell", "composite", "sequence")
        task = next((task[kind] for kind in kinds if kind in task), "")
    text = "\n".join(line for line in strings(task) if not line.startswith("- "))
    text = re.sub(r"\{root(:\w+)?\}", ".", text)
    text = re.sub(r"\{args(?::([^{}]*))?\}", lambda match: match[1] or "", text)
    return re.sub(r"(?<!\$)\{[^{}]*\}", UNKNOWN, text)


def _hatch_requirements(manifest: Table, envs: Table, name: str) -> tuple[str, ...]:
    own = table(envs, name)
    env = own if own.get("detached") else table(envs, str(own.get("template", "default"))) | own
    groups = strings(env.get("dependency-groups"))
    return (
        *hatch_requirements(env),
        *(line for feature in strings(env.get("features")) for line in extra(manifest, feature)),
        *(line for group in groups for line in dependency_group(manifest, group)),
    )
