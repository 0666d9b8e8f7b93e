"""Run CrossHair on one side, beside the project's environment and never in it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from twinrun.model.check import ExecutedOn, Tool
from twinrun.model.request import Depth
from twinrun.runtime.guests import ask_guest
from twinrun.runtime.session import Work
from twinrun.runtime.side import Side
from twinrun.system.errors import InputError, UnavailableError

# The guest calls CrossHair's Python interface, which may change in any later release.
_REQUIREMENTS = (
    "crosshair-tool>=0.0.86,<=0.0.117",
    # Its last release that installs on Python 3.8 cannot be imported there.
    "crosshair-tool==0.0.86; python_version < '3.9'",
)
_OPTIONS = {
    "per_condition_timeout": float,
    "per_path_timeout": float,
    "max_uninteresting_iterations": int,
}


class Replay(Struct):
    """A call made again with real values. `error` is the name of what it raised."""

    value: str | None = None
    error: str | None = None
    text: str = ""
    unusable: bool = False
    # Raised by a `raise` statement, and not by a contract.
    deliberate: bool = False


class Analysis(Struct):
    """What CrossHair found about one postcondition."""

    state: str
    text: str
    condition: str
    call: str | None = None
    returns: str | None = None
    replay: Replay | None = None

    @property
    def is_violation(self) -> bool:
        return self.state in ("post_fail", "post_err", "exec_err")


class Examined(Struct):
    failure: str | None = None
    results: list[Analysis] = []
    replays: list[Replay] = []


class Question(NamedTuple):
    module: str
    name: str
    search: bool = True
    replay: Sequence[str] = ()


def read_options(args: Sequence[str], depth: Depth) -> dict[str, float]:
    """Read the check's `args`, which are written as for `crosshair check`."""
    scale = 4 if depth is Depth.DEEP else 1
    options: dict[str, float] = {
        "per_condition_timeout": 10 * scale,
        "max_uninteresting_iterations": 30 * scale,
    }
    words = [word for arg in args for word in re.split(r"[= ]", arg, maxsplit=1)]
    for flag, value in zip(words[::2], [*words[1::2], ""], strict=False):
        name = flag.removeprefix("--").replace("-", "_")
        if name == "analysis_kind":
            if value != "icontract":
                raise UnavailableError(
                    f"`{value}` contracts were asked for, and only icontract's are checked",
                    "Remove --analysis_kind, or run CrossHair as a [checks.NAME] command.",
                )
            continue
        try:
            options[name] = _OPTIONS[name](value)
        except (KeyError, ValueError):
            raise InputError(
                f"[checks.contracts] args: cannot use `{flag} {value}`",
                f"Give a number to {', '.join(f'--{known}' for known in _OPTIONS)}.",
            ) from None
    return options


def examine(
    side: Side, questions: Sequence[Question], options: dict[str, float], timeout: float
) -> tuple[list[Examined], ExecutedOn]:
    if "icontract" not in side.environment.packages():
        raise UnavailableError(
            "icontract is not installed in the project's environment",
            "Add it to the project's dependencies, or select the group that has it.",
        )
    with side.tool_session(_REQUIREMENTS, with_project=True, work=Work.CONTRACTS) as session:
        request = {
            "targets": [question._asdict() for question in questions],
            "options": options,
            "fallbacks": [session.root / root for root in side.import_roots],
        }
        answers = ask_guest(
            session,
            "check_contracts.py",
            request,
            list[Examined],
            doing="CrossHair",
            timeout=timeout,
            env={"PYTHONHASHSEED": "0", **(side.config.check("contracts").env or {})},
        )
        return answers, session.executed_on


def tool(side: Side) -> Tool:
    version = side.environment.tool_packages(_REQUIREMENTS, with_project=True).get("crosshair-tool")
    return Tool("crosshair", version, "tool")
