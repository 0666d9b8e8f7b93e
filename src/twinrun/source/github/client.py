"""A small client of GitHub's REST API, bound to one repository."""

import functools
import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import urlsplit

import msgspec

from twinrun import __version__
from twinrun.source.git import Repository
from twinrun.source.github.remote import Remote, find_remote
from twinrun.system.errors import UnavailableError

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")

_ATTEMPTS = 4
_LONGEST_WAIT = 300
_MOST_PAGES = 200
_TOKEN_REMEDY = "Set GH_TOKEN (GH_ENTERPRISE_TOKEN for your own server), e.g. from `gh auth token`."


class GitHubError(UnavailableError):
    """`status` is 0 where GitHub gave no usable answer."""

    def __init__(self, message: str, remedy: str, status: int = 0) -> None:
        super().__init__(message, remedy)
        self.status = status


class ReadOnlyTokenError(GitHubError):
    """The token may not write, as in a workflow that a fork's pull request started."""


class User(msgspec.Struct):
    login: str


class GitHub:
    """A path is from the repository, as "pulls/7" is, unless it starts with a slash."""

    def __init__(self, remote: Remote, sleep: Callable[[float], None] = time.sleep) -> None:
        import httpx

        self.api_url, self.slug, self.token = remote
        self._sleep = sleep
        headers = {
            "Accept": "application/vnd.github+json",
            "User-Agent": f"twinrun/{__version__}",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        self._http = httpx.Client(headers=headers, timeout=60, follow_redirects=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    @functools.cached_property
    def login(self) -> str:
        """Whose name the token's comments bear."""
        try:
            return self.get("/user", User).login
        except GitHubError as error:
            if error.status != 403:
                raise
        # The token of a workflow or an App may not ask, and an App has to be named.
        return os.environ.get("TWINRUN_GITHUB_LOGIN") or "github-actions[bot]"

    def get(self, path: str, shape: type[T]) -> T:
        return _decode(self._request("GET", self._url(path)), shape)

    def pages(self, path: str, shape: type[T]) -> Iterator[T]:
        """Yield every item of a list, however many pages it takes."""
        url = f"{self._url(path)}{'&' if '?' in path else '?'}per_page=100"
        for _ in range(_MOST_PAGES):
            response = self._request("GET", url)
            yield from _decode(response, list[shape])  # type: ignore[valid-type]
            url = response.links.get("next", {}).get("url", "")
            if not url:
                return
            if urlsplit(url)[:2] != urlsplit(self.api_url)[:2]:
                message = f"the next page of {path} is on another host, which may not see the token"
                raise GitHubError(message, "Check GITHUB_API_URL.")
        raise GitHubError(f"{path} has more than {_MOST_PAGES} pages", "Check GITHUB_API_URL.")

    def send(self, method: str, path: str, body: object = None) -> Any:
        """Write with POST, PATCH, PUT or DELETE, and return GitHub's answer."""
        if not self.token:
            raise ReadOnlyTokenError("writing to GitHub needs a token", _TOKEN_REMEDY)
        response = self._request(method, self._url(path), body)
        return _decode(response, object) if response.content else None

    def _url(self, path: str) -> str:
        if path.startswith("/"):
            return self.api_url + path
        return f"{self.api_url}/repos/{self.slug}/{path}".rstrip("/")

    def _request(self, method: str, url: str, body: object = None) -> "httpx.Response":
        import httpx

        for attempt in range(_ATTEMPTS):
            try:
                response = self._http.request(method, url, json=msgspec.to_builtins(body))
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                message = f"cannot reach GitHub at {self.api_url}: {error or type(error).__name__}"
                raise GitHubError(message, "Check the network and GITHUB_API_URL.") from None
            if response.is_success:
                return response
            wait = _rate_limit_wait(response, attempt)
            # A write that met a server fault may have happened, so only a read is repeated.
            if wait is None and response.is_server_error and method == "GET":
                wait = 2**attempt
            if wait is None or wait > _LONGEST_WAIT or attempt == _ATTEMPTS - 1:
                break
            self._sleep(wait)
        raise self._refusal(method, response)

    def _refusal(self, method: str, response: "httpx.Response") -> GitHubError:
        status = response.status_code
        message = f"GitHub answered {status} to {method} {response.url.path}: {_reason(response)}"
        if (wait := _rate_limit_wait(response, 0)) is not None:
            later = f"Try again in {wait / 60:.0f} minutes." if wait > 90 else "Try again later."
            return GitHubError(message, later if self.token else _TOKEN_REMEDY, 429)
        if status == 403 and method != "GET":
            remedy = "Give the token `pull-requests: write`. A fork's workflow run cannot have it."
            return ReadOnlyTokenError(message, remedy, status)
        if status == 401 or (status in (403, 404) and not self.token):
            return GitHubError(message, _TOKEN_REMEDY, status)
        if status in (403, 404):
            return GitHubError(message, f"Check that the token can read {self.slug}.", status)
        return GitHubError(message, "Try again later.", status)


def connect(checkout: Repository | None, slug: str | None = None) -> GitHub:
    """Return a client for a checkout's repository. It makes no request yet."""
    return GitHub(find_remote(checkout, slug))


def _rate_limit_wait(response: "httpx.Response", attempt: int) -> float | None:
    """Seconds to wait, in the order of GitHub's own advice. None if this is no rate limit."""
    if response.status_code not in (403, 429):
        return None
    headers = response.headers
    if (after := headers.get("retry-after", "")).isdecimal():
        return int(after)
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return 60.0 * (1 << attempt)
    return None


def _reason(response: "httpx.Response") -> str:
    try:
        answer = response.json()
        return f"{answer['message']} {answer.get('errors') or ''}".strip()[:500]
    except (ValueError, KeyError, TypeError, RecursionError):
        return response.reason_phrase


def _decode(response: "httpx.Response", shape: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content, type=shape)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        message = f"GitHub's answer to {response.url.path} makes no sense: {error}"
        raise GitHubError(message, "Check GITHUB_API_URL.") from None
