"""The request for advice, and the operator's preferences."""

import re
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, replace

from twinrun.advise.providers.protocol import Auth, Dollars, Price
from twinrun.system import folders, userfiles
from twinrun.system.errors import InputError

MAIN_ARM = "main"


class Mode(StrEnum):
    AUTO = "auto"
    MANUAL = "manual"
    REPLY = "reply"


class Preferences(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys of `--operator-config`. Nothing in a repository can set them."""

    version: Literal[1] | None = None
    provider: str | None = None
    model: str | None = None
    base_url: str | None = None
    auth: Auth | None = None
    budget_usd: Dollars | None = None
    daily_cap_usd: Dollars | None = None
    # Reserved for each call, in place of an estimate from the prompt's size.
    reserve_usd: Annotated[float, Meta(gt=0, le=1_000_000)] | None = None
    # By model.
    prices: dict[str, Price] | None = None
    timeout_minutes: Annotated[float, Meta(gt=0, le=30)] | None = None
    # How many rubrics are asked at a time.
    jobs: Annotated[int, Meta(ge=1, le=10)] | None = None
    storage: str | None = None
    workspaces: str | None = None

    @classmethod
    def read(cls, file: Path) -> Self:
        parse = userfiles.parse_json if file.suffix.lower() == ".json" else userfiles.parse_toml
        read = userfiles.convert(parse(userfiles.read_bytes(file), str(file)), cls, str(file))
        folders = {"storage": read.storage, "workspaces": read.workspaces}
        beside = file.absolute().parent
        return replace(
            read, **{k: str(beside / Path(v).expanduser()) for k, v in folders.items() if v}
        )

    def over(self, weaker: Self) -> Self:
        # One provider's credential must not go to the address that was meant for another.
        if self.provider and weaker.provider not in (None, self.provider):
            weaker = replace(weaker, model=None, base_url=None, auth=None)
        return replace(weaker, **{k: v for k, v in asdict(self).items() if v is not None})

    @property
    def storage_dir(self) -> Path:
        # Never a stand-in for a read-only home, whose empty ledger would lift the daily cap.
        return Path(self.storage).absolute() if self.storage else folders.usual("data") / "advise"


class AdviceRequest(Struct, frozen=True, kw_only=True):
    pull_request: int | None = None
    # OWNER/NAME, where the checkout's remotes do not say it.
    github_repository: str | None = None
    tooling: str | None = None
    base: str | None = None
    head: str | None = None
    local_sources: bool = False
    source_repo: Path | None = None
    dependencies_dir: Path | None = None

    preferences: Preferences = field(default_factory=Preferences)
    # Empty for all of them.
    rubrics: tuple[str, ...] = ()
    mode: Mode = Mode.AUTO
    # The author's reply, by rubric.
    replies: Mapping[str, str] = {}
    shadow: str | None = None
    shadow_budget_usd: float | None = None
    checks: bool = True
    dry_run: bool = False
    show_prompts: bool = False

    output: Path | None = None
    keep_workspace: bool = False
    post: bool = False
    read_records: bool = False

    def refuse_contradictions(self) -> None:
        shadow, pull = self.shadow is not None, self.pull_request is not None
        records = "--post" if self.post else "--read-records" if self.read_records else ""
        rules = [
            (
                pull and not self.local_sources and (self.base or self.head),
                "a pull request has its own base and head",
                "Leave out --base and --head, or add --local-sources.",
            ),
            (
                (self.mode is Mode.REPLY) != bool(self.replies),
                "--mode reply and a reply go together",
                "Give --mode reply with --reply-rubric and --reply-file, or with --replies-json.",
            ),
            (
                shadow and (self.replies or self.post),
                "a shadow arm starts afresh and stays local",
                "Leave out --post and any reply.",
            ),
            (
                self.shadow_budget_usd is not None and not shadow,
                "--shadow-budget-usd is for a shadow arm",
                "Name the arm with --shadow LABEL, or use --budget-usd.",
            ),
            (
                records and (not pull or self.local_sources),
                f"{records} needs a pull request on GitHub",
                "Give its number, without --local-sources.",
            ),
            (
                records and self.tooling,
                f"{records} follows the approved policy, and an explicit --tooling is prospective",
                "Leave out --tooling.",
            ),
            (self.post and self.dry_run, "a dry run has no record to post", "Leave out --post."),
            (
                self.show_prompts and not self.dry_run,
                "only a dry run shows prompts",
                "Add --dry-run.",
            ),
        ]
        for broken, message, remedy in rules:
            if broken:
                raise InputError(message, remedy)
        if self.shadow is not None and (self.shadow == MAIN_ARM or not is_arm(self.shadow)):
            remedy = f"Use up to 40 letters, digits, dots and dashes, other than `{MAIN_ARM}`."
            raise InputError(f"`{self.shadow}` cannot label a shadow arm", remedy)


def is_arm(label: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,39}", label))
