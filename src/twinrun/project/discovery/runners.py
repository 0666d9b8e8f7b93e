"""Decide which runner a project's tests use, and with which arguments."""

import posixpath
import re

from msgspec.structs import replace

from twinrun.project.discovery.arguments import has_option, pairs, split_arguments, without
from twinrun.project.discovery.declaration import Declaration, Invocation, Mention
from twinrun.project.discovery.evidence import Evidence
from twinrun.project.discovery.settings import flattened, nearest_section
from twinrun.project.files import ProjectFiles, relative
from twinrun.source.git.diff import is_under
from twinrun.source.python.roles import may_be_collected

# These decide what is tested. The rest of a command concerns its output, or needs plugins.
_SELECTING = {
    *("-k", "-m", "-c", "--ignore", "--ignore-glob", "--deselect", "--pyargs", "--import-mode"),
    *("--doctest-modules", "--doctest-glob", "--strict-markers", "--ds", "-W"),
}
_COVERAGE = {"--cov", "--cov-fail-under", "--cov-branch", "--cov-config"}
# These steer an installer, a report or the machine, all of which twinrun sees to itself.
_NOT_FOR_TESTS = re.compile(
    r"(UV|PIP|TOX|POETRY|HATCH|PDM|COVERAGE|COV_CORE|CODECOV|GITHUB|XDG|VIRTUAL|TWINRUN)_?.*"
    r"|.*COLORS?(_FORCE)?|PATH|HOME|TE?MP(DIR)?|PYTEST_ADDOPTS"
    r"|PYTHON(HOME|PYCACHEPREFIX|DONTWRITEBYTECODE|HASHSEED)"
)
_UNITTEST = ("-m", "unittest")
_MOST_SAMPLED = 30


def declared_runner(evidence: Evidence) -> dict[str, Declaration]:
    files = evidence.files
    tests = _test_files(files)
    own = [each for each in evidence.commands if is_under(each.folder, (files.project,))]
    commands = [each for each in own if each.tool == "pytest"]
    if section := nearest_section(files, "pytest"):
        is_own = section.folder == files.project
        if is_own or tests:
            return {"pytest": pytest_declaration(evidence, section.path, "configured there")}
    if commands:
        reason = f"run by {commands[0].place}"
        return {"pytest": pytest_declaration(evidence, commands[0].source, reason)}
    if stated := _stated_unittest(files, evidence.commands):
        return {"unittest": stated}
    if not tests:
        return {}
    groups = evidence.groups_with("pytest")
    needs_django_runner = _manage_script(files) and not evidence.groups_with("pytest-django")
    if groups and not (needs_django_runner and not _written_for_pytest(files, tests)):
        return {
            "pytest": pytest_declaration(evidence, groups[0].source, "a development dependency")
        }
    if stated := _stated_unittest(files, evidence.recipes):
        return {"unittest": stated}
    if path := _written_for_pytest(files, tests):
        return {"pytest": pytest_declaration(evidence, path, "the tests are written for it")}
    return {"unittest": unittest_declaration(evidence)} if _test_cases(files) else {}


def pytest_declaration(evidence: Evidence, source: str, reason: str) -> Declaration:
    files = evidence.files
    usual = [m for m in evidence.commands if m.tool == "pytest" and m.is_usual]
    invocations = {_selecting_part(evidence, each) for each in usual}
    # Several commands each run a part, and pytest's own settings say best what the whole is.
    is_whole = len(invocations) == 1 and usual[0].folder == files.project
    return Declaration(
        source=source,
        reason=reason,
        invocations=tuple(invocations) if is_whole else (),
        env=_variables(usual),
    )


def _selecting_part(evidence: Evidence, mention: Mention) -> Invocation:
    files = evidence.files
    found = split_arguments(files, "pytest", mention.words, files.project)
    wanted = _SELECTING | (_COVERAGE if _gates_on_coverage(evidence, found.options) else set())
    options = without(found.options, {name for name, _ in pairs(found.options)} - wanted)
    targets = tuple(name for name in found.targets if "--pyargs" in options or files.exists(name))
    return replace(found, options=options, targets=targets, patterns=targets)


def unittest_declaration(evidence: Evidence) -> Declaration:
    files = evidence.files
    cases = _test_cases(files)
    source = cases[0] if cases else ""
    if script := _manage_script(files):
        program = (relative(script, files.project), "test")
        return Declaration(source=script, reason="a Django project", program=program)
    if "django" in evidence.selected and (settings := _test_settings(files)):
        return Declaration(
            source=source,
            reason="tests of a Django application",
            program=("-m", "django", "test"),
            env={"DJANGO_SETTINGS_MODULE": settings},
        )
    start = Invocation(options=("discover", *_start_folder(files, cases)), folder=files.project)
    reason = "the tests are written for it"
    return Declaration(source=source, reason=reason, program=_UNITTEST, invocations=(start,))


def _stated_unittest(files: ProjectFiles, mentions: list[Mention]) -> Declaration | None:
    for mention in mentions:
        script = mention.program[0] if mention.program else ""
        is_runnable = script == "-m" or files.exists(script)
        if mention.tool == "unittest" and mention.folder == files.project and is_runnable:
            return Declaration(
                source=mention.source,
                reason=f"run by {mention.place}",
                program=mention.program,
                invocations=(Invocation(options=mention.words, folder=files.project),),
                env=_variables([mention]),
            )
    return None


def _test_files(files: ProjectFiles) -> list[str]:
    return list(filter(may_be_collected, files.python_paths))


def _test_cases(files: ProjectFiles) -> list[str]:
    """Return a sample, spread over the project, of the test files that hold classes of tests."""
    tests = _test_files(files)
    sample = tests[:: len(tests) // _MOST_SAMPLED + 1]
    return [
        path
        for path in sample
        if re.search(r"^class \w+\(.*Test", files.root.lenient_text(path), re.M)
    ]


def _written_for_pytest(files: ProjectFiles, tests: list[str]) -> str | None:
    """Return a file that unittest would not run as it was meant."""
    pattern = re.compile(
        r"^((async )?def test_\w*\(|class Test\w*:|import pytest|from pytest )", re.MULTILINE
    )
    sampled = (
        path for path in tests[:_MOST_SAMPLED] if pattern.search(files.root.lenient_text(path))
    )
    return next(iter(files.paths_named("conftest.py")), None) or next(sampled, None)


def _start_folder(files: ProjectFiles, cases: list[str]) -> tuple[str, ...]:
    """Return the options that start unittest below any plain folder, as it searches packages."""
    names = [relative(path, files.project) for path in cases]
    top = posixpath.commonpath([posixpath.dirname(name) for name in names]) if names else ""
    start = top
    while start and files.exists(f"{start}/__init__.py"):
        start = posixpath.dirname(start)
    pattern = ("-p", "*_test.py") if names and all(n.endswith("_test.py") for n in names) else ()
    return (*(("-s", start) if start else ()), *pattern)


def _manage_script(files: ProjectFiles) -> str | None:
    for name in ("manage.py", "src/manage.py"):
        if "django" in files.root.lenient_text(path := files.path(name)).lower():
            return path
    return None


def _test_settings(files: ProjectFiles) -> str | None:
    for path in files.python_paths:
        name = relative(path, files.project)
        is_candidate = re.fullmatch(r"(\w+/)?(tests?/(\w+/)?(test_)?|test_)settings\.py", name)
        if is_candidate and "INSTALLED_APPS" in files.root.lenient_text(path):
            return name.removesuffix(".py").replace("/", ".")
    return None


def _gates_on_coverage(evidence: Evidence, options: tuple[str, ...]) -> bool:
    if "pytest-cov" not in evidence.selected or not has_option(options, "--cov"):
        return False
    section = nearest_section(evidence.files, "coverage")
    keys = [key for key, _ in flattened(section.values)] if section else []
    return has_option(options, "--cov-fail-under") or any(k.endswith("fail_under") for k in keys)


def _variables(mentions: list[Mention]) -> dict[str, str]:
    """Return the variables on which the commands that run the tests agree."""
    first, *others = [each.env for each in mentions] or [{}]
    return {
        name: value
        for name, value in first.items()
        if all(each.get(name) == value for each in others) and not _NOT_FOR_TESTS.fullmatch(name)
    }
