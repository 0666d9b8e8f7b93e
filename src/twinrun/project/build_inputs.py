"""Which files a project's editable build depends on.

A backend does not say, so the answer goes by what the last build produced. The more it made, the
more files count, and an edit to any of them rebuilds the project.
"""

import posixpath
import re
from collections.abc import Collection
from enum import IntEnum

from msgspec import Struct

from twinrun.project.files import ProjectFiles, strings, table
from twinrun.project.manifest import MANIFESTS
from twinrun.project.memo import remembered
from twinrun.system import store

_NATIVE = (
    r".*\.(?:c|cc|cpp|cxx|h|hh|hpp|m|mm|pyx|pxd|pxi|rs|f|f90|cu|go|zig|i|cmake)(?:\.in|\.tp)?"
    r"|(?:.*/)?(?:Cargo\.(?:toml|lock)|CMakeLists\.txt|meson\.(?:build|options)|meson_options\.txt)"
)
_SCRIPTS = (*MANIFESTS, "hatch.toml", "MANIFEST.in", "hatch_build.py", "pdm_build.py", "build.py")
_SETUP_BUILDS = re.compile(r"ext.modules|cffi.modules|rust.extensions|cythonize|mypycify|skbuild")
_OWN_COMMANDS = re.compile(r"cmdclass(?!\W*versioneer)")
_COMPILING_BACKENDS = re.compile(r"maturin|scikit.build|meson|setuptools.rust|py.build.cmake")
_ASKS_GIT = re.compile(
    r"setuptools.scm|use_scm_version|hatch.vcs|versioneer|dynamic.versioning|versioningit|dunamai"
    r"|flit.scm|\bpbr\b|git.versioning|source\s*=\s*.(?:vcs|scm)|git describe"
)
_VERSION_FILES = r"(?i:(?:[^/]+/){0,2}_*(?:version|about|meta|pkginfo|release)_*(?:\.py|\.txt)?)"
_METADATA = re.compile(r"(.*/)?([^/]+\.(egg|dist)-info/.*|\.eggs/.*|\.pdm-build/.*|__pycache__/.*)")
_STAMP = re.compile(r"(.*/)?\w*version\w*(\.pyi?|\.txt)?|(.*/)?(ChangeLog|AUTHORS)", re.I)
_COMPILED = re.compile(r".*\.(so|pyd|dylib|dll|o|obj|a|lib|c|cpp|h)|(.*/)?(build|target)/.*")
_FILE_NAME = r"(?<![\w./-])[\w./-]*[\w-][./][\w./-]+"
_PROSE = re.compile(r"(docs?|\.github)/.*|[^/]+\.(md|rst)")


class Reach(IntEnum):
    # Manifests, build scripts, native sources, the list of packages and the version.
    DECLARED = 0
    # Those, and every file that is neither Python nor prose.
    COMPILED = 1
    EVERYTHING = 2


class BuildInputs(Struct, frozen=True):
    # Of the build system and the native sources.
    native: str
    declared: str
    asks_git: bool


def has_build_step(files: ProjectFiles) -> bool:
    """Return whether its build may compile or generate something, besides a version."""
    system, script = table(files.toml("pyproject.toml"), "build-system"), files.text("setup.py")
    hatch = files.tool("hatch", "build") | table(files.toml("hatch.toml"), "build")
    hooks = {*table(hatch, "hooks"), *table(hatch, "targets", "wheel", "hooks")}
    return bool(
        hooks - {"vcs", "version"}
        or "backend-path" in system
        or _COMPILING_BACKENDS.search(str(system))
        or _SETUP_BUILDS.search(script)
        or _OWN_COMMANDS.search(script + files.text("setup.cfg"))
        or files.tool("setuptools").keys() & {"ext-modules", "cmdclass"}
        or files.tool("poetry").get("build")
        or files.tool("pdm", "build").keys() & {"custom-hook", "run-setuptools"}
        or files.has("pdm_build.py")
    )


def inputs_of(files: ProjectFiles) -> BuildInputs:
    return remembered(files, "build", BuildInputs, _read_inputs)


def _read_inputs(files: ProjectFiles) -> BuildInputs:
    document = files.toml("pyproject.toml")
    text = "\n".join(files.text(name) for name in _SCRIPTS)
    builds = has_build_step(files)
    native = [(name, files.digest(name)) for name in files.matching(_NATIVE)] if builds else []
    # A build script is named in a manifest.
    named = {name.removeprefix("./") for name in re.findall(_FILE_NAME, text)}
    scripts = [name for name in sorted(named) if builds and name.endswith(".py")]
    packages = files.matching(r"(?:[^/]+/){1,3}__init__\.py|(?:src/)?[^/]+\.py")
    declared = [
        [(name, files.digest(name)) for name in (*_SCRIPTS, *scripts) if files.has(name)],
        packages,
        native,
        _version_lines(files, text, named),
    ]
    return BuildInputs(
        native=store.digest([repr(document.get("build-system")), native]),
        declared=store.digest(declared),
        asks_git=bool(_ASKS_GIT.search(text)),
    )


def reach_of(outputs: Collection[str], copied_code: bool, tree: Collection[str]) -> Reach:
    """Return what a build depends on, from the files that it left and whether it copied code."""
    made = [path for path in outputs if not (_METADATA.fullmatch(path) or _STAMP.fullmatch(path))]
    if copied_code or not all(map(_COMPILED.fullmatch, made)):
        return Reach.EVERYTHING
    # mypyc and Cython can compile a module from its .py file.
    stems = (
        posixpath.join(posixpath.dirname(p), posixpath.basename(p).split(".")[0]) for p in made
    )
    if any(f"{stem}.py" in tree for stem in stems):
        return Reach.EVERYTHING
    return Reach.COMPILED if made else Reach.DECLARED


def further_inputs(files: ProjectFiles, reach: Reach) -> str:
    """Return a digest of what counts beyond the declared inputs."""
    if reach is Reach.DECLARED:
        return ""
    source, start = files.source, 0 if files.project == "." else len(files.project) + 1
    paths = source.files(files.project)
    if reach is Reach.COMPILED:
        paths = [p for p in paths if not (p.endswith(".py") or _PROSE.fullmatch(p[start:]))]
    return source.digest(paths)


def _version_lines(files: ProjectFiles, manifests: str, named: set[str]) -> list[str]:
    """Return what may hold a version that the backend copies into the installed metadata."""
    project = table(files.toml("pyproject.toml"), "project")
    if project and "version" not in strings(project.get("dynamic")):
        return []
    modules = files.matching(r"(?:src/)?(?!tests?/|docs?/)[^/]+/__init__\.py")
    single = [
        n for n in files.matching(r"(?:src/)?[^/]+\.py") if posixpath.basename(n)[:-3] in manifests
    ]
    holders = [
        *modules[:20],
        *single,
        *(n for n in sorted(named) if n.endswith(".py") and files.has(n)),
    ]
    lines = [
        line for n in holders for line in re.findall(r"(?im)^\w*version\w*\s*[:=].*", files.text(n))
    ]
    return lines + [files.digest(name) for name in files.matching(_VERSION_FILES)]
