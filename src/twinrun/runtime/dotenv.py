"""The variables of files such as `.env`, where the project's manager would load them."""

import io
from collections.abc import Mapping
from pathlib import Path

from twinrun.runtime.plan import ProjectPlan
from twinrun.system import redact, userfiles


def loaded_variables(
    plan: ProjectPlan, inherited: Mapping[str, str], checkout: Path | None
) -> dict[str, str]:
    """Read the side's own files, and with a `checkout`, those that Git ignores there."""
    found: dict[str, str] = {}
    for path, overrides in (plan.selection.variable_files if plan.selection else {}).items():
        data = plan.source.read(path)
        if data is None and checkout and (checkout / path).is_file():
            data = userfiles.read_bytes(checkout / path)
        values = _parse(userfiles.decode(data, path), {**inherited, **found}) if data else {}
        redact.remember(redact.secrets_in(values))
        found |= {name: text for name, text in values.items() if overrides or name not in inherited}
    return found


def _parse(text: str, known: Mapping[str, str]) -> dict[str, str]:
    """Fill in `${NAME}` from `known` alone. The library would take it from twinrun's variables."""
    from dotenv import dotenv_values
    from dotenv.variables import parse_variables

    values: dict[str, str] = {}
    for name, value in dotenv_values(stream=io.StringIO(text), interpolate=False).items():
        if value is not None:
            values[name] = "".join(
                part.resolve({**known, **values}) for part in parse_variables(value)
            )
    return values
