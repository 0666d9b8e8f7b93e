"""Which GitHub repository a checkout belongs to, where its API is, and which token may go there."""

import os
import re
from typing import NamedTuple

from twinrun.source.git import Repository
from twinrun.system.errors import InputError

PUBLIC_API = "https://api.github.com"

_SLUG = re.compile(r"(?!\.+/)[\w.-]+/(?!\.+$)[\w.-]+", re.ASCII)
_URL = re.compile(
    r"(?:https?://(?:[^/@]*@)?(?P<web>[^/]+)/|(?:ssh|git)://(?:[^/@]*@)?(?P<ssh>[^/:]+)(?::\d+)?/"
    r"|(?:[^/@:]*@)?(?P<scp>[^/:]{2,}):)/?(?P<slug>[\w.-]+/[\w.-]+?)(?:\.git)?/?"
)
_PUBLIC_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


class Remote(NamedTuple):
    api_url: str
    # "owner/name"
    slug: str
    token: str | None


def find_remote(checkout: Repository | None, slug: str | None = None) -> Remote:
    """Return the repository that `slug`, GITHUB_REPOSITORY or the checkout's remotes name."""
    host, own = _named_by_remotes(checkout) if checkout else (None, None)
    slug = slug or os.environ.get("GITHUB_REPOSITORY") or own
    if slug is None:
        raise InputError(
            "cannot tell which GitHub repository this is: no remote points to one",
            "Set GITHUB_REPOSITORY=OWNER/NAME, or add the remote.",
        )
    if not _SLUG.fullmatch(slug):
        raise InputError(f"`{slug}` is not a GitHub repository", "Write it as OWNER/NAME.")
    named = os.environ.get("GITHUB_API_URL", "").rstrip("/")
    if named and not named.startswith(("https://", "http://")):
        raise InputError("GITHUB_API_URL is not a URL", "Write it as https://HOST/api/v3.")
    api_url = named or _api_of(host)
    if api_url == PUBLIC_API:
        variables: tuple[str, ...] = _PUBLIC_TOKENS
    else:
        # A remote may point anywhere, so it alone does not earn the token for github.com.
        variables = _ENTERPRISE_TOKENS + (_PUBLIC_TOKENS if named else ())
    tokens = (os.environ.get(name, "").strip() for name in variables)
    return Remote(api_url, slug, next(filter(None, tokens), None))


def remote_names(checkout: Repository) -> list[str]:
    """Return the remotes, the project's own first. In a fork's clone that is `upstream`."""
    names = (checkout.ask("remote") or "").split()
    return sorted(names, key=lambda name: (name != "upstream", name != "origin"))


def _named_by_remotes(checkout: Repository) -> tuple[str | None, str | None]:
    for name in remote_names(checkout):
        if found := _URL.fullmatch(checkout.ask("config", f"remote.{name}.url") or ""):
            return found["web"] or found["ssh"] or found["scp"], found["slug"]
    return None, None


def _api_of(host: str | None) -> str:
    host = (host or "github.com").lower()
    # The last are aliases in an SSH configuration, such as `github-work` and `github.com-work`.
    if re.fullmatch(r"((www|ssh)\.)?github\.com|github(\.com)?([-_][\w-]+)?", host):
        return PUBLIC_API
    return f"https://api.{host}" if host.endswith(".ghe.com") else f"https://{host}/api/v3"
