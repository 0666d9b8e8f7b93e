"""The tools that scripts and recipes run."""

import re
from collections.abc import Iterator

from twinrun.project.discovery.commands import runs_in_script
from twinrun.project.discovery.declaration import Mention
from twinrun.project.files import ProjectFiles
from twinrun.project.recipes import Recipe, Recipes
from twinrun.project.shell import UNKNOWN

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


def _mentions(files: ProjectFiles, recipe: Recipe, is_usual: bool = False) -> Iterator[Mention]:
    for step in recipe.steps:
        for run in runs_in_script(re.sub(r"\{\{.*?\}\}|(?<!\$)\{[^{} ]*\}", UNKNOWN, step)):
            source = files.path(recipe.path)
            yield run.mention(
                source, recipe.title, files.project, recipe.requirements, recipe.variables, is_usual
            )
