"""Where a project keeps the code that gets imported."""

import posixpath
import re

from twinrun.project.files import ProjectFiles, is_inside, strings, table, tables
from twinrun.project.memo import remembered
from twinrun.project.setup_script import setup_arguments

_USUAL_FOLDERS = ("src", "lib", "python")


def import_roots_of(files: ProjectFiles) -> tuple[str, ...]:
    return remembered(files, "roots", tuple[str, ...], _find_roots)


def _find_roots(files: ProjectFiles) -> tuple[str, ...]:
    """Return the folders that hold its top-level modules, from the repository root."""
    found = [files.path(folder.strip()) for folder in _declared(files) if "*" not in folder]
    top = files.at(".")
    roots = [
        root
        for root in dict.fromkeys(found)
        if is_inside(root) and top.at(root).matching(r"(?:[^/]+/){0,2}[^/]+\.pyi?")[:1]
    ]
    if not roots:
        usual = (f for f in _USUAL_FOLDERS if not files.has(f"{f}/__init__.py"))
        pattern = r"{}/(?:[^/]+/){{0,2}}[^/]+\.py"
        roots = [files.path(f) for f in usual if files.matching(pattern.format(f))][:1]
        if roots and roots != [files.path("src")] and files.matching(r"(?!test)\w+/__init__\.py"):
            roots = []
    return tuple(roots) or (files.project,)


def _declared(files: ProjectFiles) -> list[str]:
    setuptools, sections = files.tool("setuptools"), files.ini("setup.cfg")
    script = setup_arguments(files.read("setup.py") or b"")
    build = files.tool("hatch", "build") or table(files.toml("hatch.toml"), "build")
    wheel = build | table(build, "targets", "wheel")
    options = sections.get("options", {})
    pytest = files.tool("pytest") | files.tool("pytest", "ini_options")
    pytest_ini = files.ini("pytest.ini").get("pytest") or sections.get("tool:pytest", {})
    folders = [
        *strings(table(setuptools, "package-dir").get("")),
        *strings(table(setuptools, "packages", "find").get("where")),
        *strings(table(script, "package_dir").get("")),
        *re.findall(r"(?m)^\s*=\s*(\S+)", options.get("package_dir", "")),
        *sections.get("options.packages.find", {}).get("where", "").split(),
        *(posixpath.dirname(name.strip("/")) or "." for name in strings(wheel.get("packages"))),
        *strings(wheel.get("sources")),
        *(str(each.get("from", ".")) for each in tables(files.tool("poetry").get("packages"))),
        *strings(files.tool("uv", "build-backend").get("module-root")),
        *strings(files.tool("pdm", "build").get("package-dir")),
        *strings(files.tool("maturin").get("python-source")),
    ]
    if folders:
        return folders
    searched = [*strings(pytest.get("pythonpath")), *pytest_ini.get("pythonpath", "").split()]
    named = [each for each in searched if not re.search(r"^\.?/?$|test", each)]
    return [*named, "."] if named and "src" not in named else named
