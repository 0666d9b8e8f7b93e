"""The tools that discovery knows: their packages, their configuration files, their options."""

from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct


class Family(Enum):
    """Tools that do one job, so that a project seldom runs two."""

    STYLE = auto()
    TYPES = auto()
    SECURITY = auto()
    TESTS = auto()


class Place(NamedTuple):
    """A file that a tool reads its settings from."""

    name: str
    # A dotted TOML table, or a pattern for INI sections. None where the whole file is the tool's.
    section: str | None = None


class ToolFacts(Struct, frozen=True):
    package: str
    family: Family
    # In the order in which the tool prefers them.
    places: tuple[Place, ...] = ()
    # Whether a file deeper in the project governs the code beside it.
    nested: bool = False
    # The key by which one file builds on another.
    extends: str | None = None
    config_options: tuple[str, ...] = ()
    # Other options whose value could be mistaken for a path to check.
    value_options: tuple[str, ...] = ()
    # A pattern for the names of its plugins.
    plugins: str | None = None


def _manifest(tool: str) -> Place:
    return Place("pyproject.toml", f"tool.{tool}")


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_STUBS = r"types-.+|.+-stubs(-ext)?|.+-types"
_RUFF = ToolFacts(
    "ruff",
    Family.STYLE,
    (Place(".ruff.toml"), Place("ruff.toml"), _manifest("ruff")),
    nested=True,
    extends="extend",
    config_options=("--config",),
    value_options=_words("--exclude --extend-exclude --cache-dir -o --output-file"),
)
_PYRIGHT_VALUES = _words("-t --typeshedpath -v --venvpath --pythonpath --baselinefile")

TOOLS = {
    "ruff": _RUFF,
    "ruff-format": _RUFF,
    "flake8": ToolFacts(
        "flake8",
        Family.STYLE,
        (
            _manifest("flake8"),
            *(Place(name, "flake8(:.*)?") for name in ("setup.cfg", "tox.ini", ".flake8")),
        ),
        config_options=_words("--config --append-config --toml-config"),
        value_options=_words("--exclude --extend-exclude --output-file --application-import-names"),
        plugins=r"flake8-.+|pep8-naming|pycodestyle|pyflakes|pydocstyle|mccabe|darglint2?|dlint"
        r"|pydoclint|hacking|wemake-python-styleguide",
    ),
    "pylint": ToolFacts(
        "pylint",
        Family.STYLE,
        (
            *map(Place, _words("pylintrc pylintrc.toml .pylintrc .pylintrc.toml")),
            _manifest("pylint"),
            *(Place(name, r"pylint(\..*)?") for name in ("setup.cfg", "tox.ini")),
        ),
        config_options=("--rcfile",),
        value_options=_words("--ignore --ignore-paths --ignore-patterns --source-roots --output"),
        plugins=r"pylint-.+|astroid|perflint",
    ),
    "bandit": ToolFacts(
        "bandit",
        Family.SECURITY,
        (
            _manifest("bandit"),
            *map(Place, _words(".bandit bandit.yaml bandit.yml .bandit.yaml .bandit.yml")),
        ),
        config_options=_words("-c --configfile --ini -b --baseline"),
        value_options=_words("-x --exclude -o --output"),
    ),
    "black": ToolFacts(
        "black",
        Family.STYLE,
        (_manifest("black"),),
        config_options=("--config",),
        value_options=_words("--exclude --extend-exclude --force-exclude --include"),
    ),
    "isort": ToolFacts(
        "isort",
        Family.STYLE,
        (
            Place(".isort.cfg"),
            _manifest("isort"),
            *(Place(name, "(tool:)?isort") for name in ("setup.cfg", "tox.ini")),
        ),
        config_options=_words("--sp --settings-path --settings-file --settings"),
        value_options=_words("-s --skip --extend-skip --sg --skip-glob --src -p --project -o"),
    ),
    "mypy": ToolFacts(
        "mypy",
        Family.TYPES,
        (
            Place("mypy.ini"),
            Place(".mypy.ini"),
            _manifest("mypy"),
            Place("setup.cfg", "mypy(-.*)?"),
        ),
        config_options=("--config-file", "--config"),
        value_options=_words("-p --package -m --module --exclude --cache-dir --junit-xml"),
        plugins=rf"{_STUBS}|mypy-.+|.+-mypy(-plugins?)?",
    ),
    "pyright": ToolFacts(
        "pyright",
        Family.TYPES,
        (Place("pyrightconfig.json"), _manifest("pyright")),
        extends="extends",
        config_options=("-p", "--project"),
        value_options=_PYRIGHT_VALUES,
        plugins=_STUBS,
    ),
    "basedpyright": ToolFacts(
        "basedpyright",
        Family.TYPES,
        (Place("pyrightconfig.json"), _manifest("basedpyright"), _manifest("pyright")),
        extends="extends",
        config_options=("-p", "--project"),
        value_options=_PYRIGHT_VALUES,
        plugins=_STUBS,
    ),
    "ty": ToolFacts(
        "ty",
        Family.TYPES,
        (Place("ty.toml"), _manifest("ty")),
        config_options=("--config-file",),
        value_options=_words("--project --python --exclude --extra-search-path --baseline"),
        plugins=_STUBS,
    ),
    "pyrefly": ToolFacts(
        "pyrefly",
        Family.TYPES,
        (Place("pyrefly.toml"), _manifest("pyrefly")),
        config_options=("-c", "--config"),
        value_options=_words("--project-excludes --search-path --baseline -o --output"),
        plugins=_STUBS,
    ),
    "zuban": ToolFacts(
        "zuban",
        Family.TYPES,
        (_manifest("zuban"),),
        config_options=("--config-file",),
        value_options=_words("--exclude --extra-search-path --python-executable"),
        plugins=_STUBS,
    ),
    "pytest": ToolFacts(
        "pytest",
        Family.TESTS,
        (
            *map(Place, _words("pytest.toml .pytest.toml pytest.ini .pytest.ini")),
            _manifest("pytest"),
            Place("tox.ini", "pytest"),
            Place("setup.cfg", "tool:pytest"),
        ),
        config_options=("-c",),
        value_options=_words("-k -m --ignore --deselect --cov --cov-config --rootdir --basetemp"),
    ),
    "coverage": ToolFacts(
        "coverage",
        Family.TESTS,
        (
            Place(".coveragerc"),
            Place(".coveragerc.toml"),
            *(Place(name, "coverage:.*") for name in ("setup.cfg", "tox.ini")),
            _manifest("coverage"),
        ),
    ),
}

ANALYZERS = tuple(name for name, facts in TOOLS.items() if facts.family is not Family.TESTS)
