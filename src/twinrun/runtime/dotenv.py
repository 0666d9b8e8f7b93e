"""The variables of files such as `.env`, where the project's manager would load them."""

import io
from collections.abc import Mapping

from twinrun.runtime.plan import Selection
from twinrun.source.git import Source
from twinrun.system import redact, userfiles


def loaded_variables(
    selection: Selection | None, source: Source, inherited: Mapping[str, str], *, on_host: bool
) -> dict[str, str]:
    """Read the side's own files, and on the host, those of the checkout that Git ignores."""
    if selection is None:
        return {}
    found: dict[str, str] = {}
    for path, overrides in selection.variable_files.items():
        data, ignored = source.read(path), source.repository.root / path
        if data is None and on_host and ignored.is_file():
            data = userfiles.read_bytes(ignored)
        values = _parse(userfiles.decode(data, path), {**inherited, **found}) if data else {}
        in_addresses = (values.get(name, "") for name in selection.secret_names)
        redact.remember([*redact.secrets_in(values), *in_addresses])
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
