"""Have an installer pass over the releases that came after a day."""

from datetime import UTC, date, datetime, timedelta

# The first versions that can.
OLDEST_PIP = ">=26"
OLDEST_POETRY = ">=2.4"


def cutoff_variables(day: date | None) -> dict[str, str]:
    """Return the variables that hold uv, pip and Poetry to the end of a day, in UTC."""
    if day is None or (age := (datetime.now(UTC).date() - day).days) <= 0:
        return {}
    moment = f"{day + timedelta(days=1)}T00:00:00Z"
    return {
        "UV_EXCLUDE_NEWER": moment,
        "PIP_UPLOADED_PRIOR_TO": moment,
        # Poetry counts whole days back from now, so it may admit some of the next day.
        "POETRY_SOLVER_MIN_RELEASE_AGE": str(age - 1),
    }
