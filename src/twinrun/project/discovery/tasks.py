"""The tools that scripts, recipes and GitHub Actions run."""

import re
from collections.abc import Collection, Iterator

from twinrun.project.discovery.commands import runs_in_script
from twinrun.project.discovery.declaration import Mention
from twinrun.project.discovery.tools import ANALYZERS
from twinrun.project.files import ProjectFiles, Table, join, table, tables
from twinrun.project.recipes import Recipe, Recipes
from twinrun.project.shell import UNKNOWN, commands_in

_OTHER_COMMANDS = r"unittest|manage\.py test|django test|hatch fmt|hatch check"
_NAMED_TOOL = re.compile(rf"[ /]({'|'.join(ANALYZERS)}|{_OTHER_COMMANDS})\b")
_RUNS_THE_TESTS = re.compile(r"hatch run (tests?:)?(test|run)")
_CHECK_SCRIPTS = ("scripts/check", "scripts/lint", "scripts/check.sh", "scripts/lint.sh")


def script_mentions(files: ProjectFiles) -> Iterator[Mention]:
    """Yield the tools in the scripts of Hatch, PDM, Poe and their like."""
    for command, recipe in Recipes(files).scripts.items():
        yield from _mentions(files, recipe, bool(_RUNS_THE_TESTS.fullmatch(command)))


def recipe_mentions(files: ProjectFiles) -> Iterator[Mention]:
    """Yield the tools in make's and just's recipes. These outlive the tools that they name."""
    recipes = Recipes(files)
    scripts = (Recipe(name, None, (files.lenient_text(name),), name) for name in _CHECK_SCRIPTS)
    for recipe in (*recipes.rules.values(), *scripts):
        yield from _mentions(files, recipe)


def workflow_mentions(files: ProjectFiles, settled: Collection[str]) -> Iterator[Mention]:
    """Yield the tools in the workflows that may name one not yet settled. YAML is slow to parse."""
    for path in files.root.matching(r"\.github/workflows/[^/]+\.ya?ml"):
        text = files.root.lenient_text(path)
        named = set(_NAMED_TOOL.findall(text))
        if "ruff format" in text:
            named.add("ruff-format")
        if named.difference(settled):
            workflow = files.root.document(path) or {}
            for name, job in table(workflow, "jobs").items():
                yield from _job_mentions(files, path, name, table(job), workflow)


def _job_mentions(
    files: ProjectFiles, path: str, name: str, job: Table, top: Table
) -> Iterator[Mention]:
    defaults = table(top, "defaults", "run") | table(job, "defaults", "run")
    steps = tables(job.get("steps"))
    commands = commands_in("\n".join(str(step.get("run", "")) for step in steps))
    installed = [word for each in commands if "pip install" in str(each) for word in each.args]
    # Only a pin says something: the other words may be options' values, or install tools.
    pinned = [word for word in installed if re.match(r"[\w.-]+[=~<]=|flake8-|types-", word)]
    for step in steps:
        folder = join(".", str((defaults | step).get("working-directory", ".")))
        if folder in files.folders and not (job | step).get("continue-on-error"):
            for run in runs_in_script(str(step.get("run", ""))):
                yield run.mention(path, f"the job `{name}`", folder, pinned)


def _mentions(files: ProjectFiles, recipe: Recipe, is_usual: bool = False) -> Iterator[Mention]:
    for step in recipe.steps:
        for run in runs_in_script(re.sub(r"\{\{.*?\}\}|(?<!\$)\{[^{} ]*\}", UNKNOWN, step)):
            source = files.path(recipe.path)
            yield run.mention(
                source, recipe.title, files.project, recipe.requirements, {}, is_usual
            )
