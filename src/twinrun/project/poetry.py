"""What a Poetry project declares, in the 1.x layout or the 2.x one."""

import re

from msgspec.structs import replace

from twinrun.project.files import ProjectFiles, Table, is_inside, normalise, strings, table, tables
from twinrun.project.manifest import Manifest, read_manifest, with_marker


def poetry_manifest(files: ProjectFiles) -> Manifest:
    """Return the manifest, with Poetry's own tables in the standard spelling."""
    manifest, poetry = read_manifest(files), files.tool("poetry")
    main = table(poetry, "dependencies")
    groups = dict(manifest.groups)
    for name, declared in _group_tables(poetry).items():
        groups[name] = (*groups.get(name, ()), *_requirements(declared))
    for name, group in table(poetry, "group").items():
        for other in strings(table(group).get("include-groups")):
            groups[normalise(name)] += groups.get(normalise(other), ())
    optional = {normalise(name): spec for name, spec in main.items() if _is_optional(spec)}
    extras = {
        normalise(extra): _requirements(
            {n: optional[n] for n in map(normalise, strings(names)) if n in optional}
        )
        for extra, names in table(poetry, "extras").items()
    }
    required = _requirements({k: v for k, v in main.items() if not _is_optional(v)})
    return replace(
        manifest,
        file="pyproject.toml",
        dependencies=manifest.dependencies or required,
        extras={**extras, **manifest.extras},
        groups=groups,
        is_package=poetry.get("package-mode") is not False,
        is_static=True,
    )


def default_groups(files: ProjectFiles, manifest: Manifest) -> list[str]:
    declared = table(files.tool("poetry"), "group").items()
    optional = {normalise(name) for name, group in declared if table(group).get("optional")}
    return [name for name in manifest.groups if name not in optional]


def source_paths(files: ProjectFiles) -> list[str]:
    """Return what its path dependencies point to in the repository."""
    poetry = files.tool("poetry")
    declared = [table(poetry, "dependencies"), *_group_tables(poetry).values()]
    specs = (spec for each in declared for value in each.values() for spec in tables(value))
    paths = (files.path(path) for spec in specs for path in strings(spec.get("path")))
    return [path for path in paths if is_inside(path)]


def specifiers(constraint: str) -> str:
    """Return `^1.2`, `~1.2` or `1.2` as standard specifiers. `||` still joins alternatives."""
    alternatives = []
    for alternative in re.split(r"\|\|?", constraint):
        parts = re.findall(r"([<>=!~^]*+)\s*+([\w.*+!-]+)", alternative)
        alternatives.append(",".join(filter(None, (_specifier(*part) for part in parts))))
    return "||".join(alternatives)


def _specifier(operator: str, version: str) -> str:
    if version == "*":
        return ""
    release = re.match(r"\d{1,20}(\.\d{1,20})*", version)
    if operator not in ("^", "~") or not release:
        return f"{operator if operator not in ('', '=') else '=='}{version}"
    numbers = [int(number) for number in release[0].split(".")]
    last = len(numbers) - 1
    fixed = min(1, last) if operator == "~" else next((i for i, n in enumerate(numbers) if n), last)
    limit = ".".join(map(str, [*numbers[:fixed], numbers[fixed] + 1]))
    return f">={version.removesuffix('.*')},<{limit}"


def _group_tables(poetry: Table) -> dict[str, Table]:
    groups = {
        normalise(name): table(each, "dependencies")
        for name, each in table(poetry, "group").items()
    }
    if legacy := table(poetry, "dev-dependencies"):
        groups["dev"] = legacy | groups.get("dev", {})
    return groups


def _is_optional(spec: object) -> bool:
    return any(each.get("optional") for each in tables(spec))


def _requirements(declared: Table) -> tuple[str, ...]:
    lines = []
    for name, value in declared.items():
        for spec in [{"version": value}] if isinstance(value, str) else tables(value):
            extras = ",".join(strings(spec.get("extras")))
            versions = specifiers(str(spec.get("version", "*")))
            line = f"{name}[{extras}]" if extras else name
            if "||" not in versions:  # A requirement cannot hold alternatives.
                line += versions
            platform = f"sys_platform == '{spec['platform']}'" if "platform" in spec else ""
            for marker in (str(spec.get("markers", "")), platform, _python_marker(spec)):
                line = with_marker(line, marker)
            if name != "python":
                lines.append(line)
    return tuple(lines)


def _python_marker(spec: Table) -> str:
    alternatives = specifiers(str(spec.get("python", "*"))).split("||")

    def marker(operator: str, version: str) -> str:
        name = "python_version" if version.count(".") < 2 else "python_full_version"
        return f"{name} {operator} '{version}'"

    joined = (
        " and ".join(marker(*m) for m in re.findall(r"([<>=!~]+)([^,]+)", a)) for a in alternatives
    )
    return " or ".join(filter(None, joined))
