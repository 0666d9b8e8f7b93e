"""Read `hatch fmt` and `hatch check`, which run Ruff over Hatch's rules, and Pyrefly."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from twinrun.project.discovery.declaration import HatchUse, Mention
from twinrun.project.discovery.settings import nearest_section
from twinrun.project.files import ProjectFiles, Table, table
from twinrun.project.hatch import HatchEnvironment, environments_file, hatch_settings
from twinrun.system.errors import InputError

_FMT = "hatch-static-analysis"
_TYPES = "hatch-check-types"
# By tool: its script, its subcommand of `hatch check`, and the flags of `hatch fmt` that skip it.
_TOOLS = {
    "ruff": ("lint-check", "code", {"-f", "--formatter"}),
    "ruff-format": ("format-check", "fmt", {"-l", "--linter"}),
}
_OWN_WORDS = {"--check", "--fix", "--sync", "-l", "--linter", "-f", "--formatter"}


def with_hatch_checks(files: ProjectFiles, mentions: Iterable[Mention]) -> list[Mention]:
    """Return the mentions, with `hatch fmt` and `hatch check` as the tools that they run."""
    try:
        source, settings = files.path(environments_file(files)), hatch_settings(files)
    except InputError:
        source, settings = "", {}
    commands = {
        _FMT: ("fmt",),
        "hatch-check-code": ("check", "code"),
        "hatch-check-fmt": ("check", "fmt"),
        _TYPES: ("check", "types"),
    }
    # Whoever configures one of these environments runs its command.
    implied = (
        Mention(
            tool="hatch",
            words=words,
            source=source,
            place=f"Hatch's `{name}`",
            folder=files.project,
        )
        for name, words in commands.items()
        if name in table(settings, "envs")
    )
    found = []
    for mention in (*mentions, *implied):
        if mention.tool != "hatch":
            found.append(mention)
        elif mention.folder == files.project:
            found += _ruff_commands(mention, settings)
            found += _type_check(mention, settings, files)
    return found


def _ruff_commands(mention: Mention, settings: Table) -> Iterator[Mention]:
    command, *words = (word for word in mention.words if word not in _OWN_WORDS)
    only = words.pop(0) if command == "check" and words else None
    for tool, (script, subcommand, skipping) in _TOOLS.items():
        env = table(settings, "envs", _FMT if command == "fmt" else f"hatch-check-{subcommand}")
        # A script of the project's own is found where its other scripts are.
        is_replaced = script in table(env, "scripts")
        if is_replaced or only not in (None, subcommand) or skipping.intersection(mention.words):
            continue
        has_own_rules = env.get("config-path") or table(settings, "format").get("config-path")
        yield replace(
            mention,
            tool=tool,
            words=("--check", *words) if tool == "ruff-format" else tuple(words),
            requirements=HatchEnvironment(command, command, env).dependencies,
            hatch=HatchUse(version="dependencies" not in env, rules=not has_own_rules),
        )


def _type_check(mention: Mention, settings: Table, files: ProjectFiles) -> Iterator[Mention]:
    command, *words = (word for word in mention.words if not word.startswith("-"))
    env = table(settings, "envs", _TYPES)
    if command == "check" and words[:1] in ([], ["types"]) and "check" not in table(env, "scripts"):
        # Where the project has no settings, Hatch chooses the lenient ones.
        preset = () if nearest_section(files, "pyrefly") else ("--preset=legacy",)
        requirements = HatchEnvironment(command, command, env).dependencies
        yield replace(
            mention, tool="pyrefly", words=(*preset, *words[1:]), requirements=requirements
        )
