"""A private Git cache of one remote repository. The user's checkout is never fetched into."""

import base64
import contextlib
import os
import re
from collections.abc import Iterator, Sequence

from twinrun.source.git import Repository
from twinrun.source.git.repository import run_git
from twinrun.system import locks, process, redact, store
from twinrun.system.errors import UnavailableError

_FETCH_SECONDS = 30 * 60
_QUERY_SECONDS = 30
_REMOTE = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}
_FETCH = (
    *("git", "-c", f"core.hooksPath={os.devnull}", "-c", "gc.auto=0"),
    *("-c", "maintenance.auto=false", "fetch", "--quiet", "--no-tags", "--force"),
    *("--no-recurse-submodules", "--no-write-fetch-head"),
)


def is_commit_id(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40}", text))


def default_branch_tip(url: str) -> str | None:
    """Return the commit of a remote's default branch, or None if the remote does not say."""
    command = process.Command(["git", "ls-remote", "--end-of-options", url, "HEAD"], env=_REMOTE)
    answer = process.run(command, timeout=_QUERY_SECONDS)
    found = re.search(r"^([0-9a-f]{40})\tHEAD$", answer.stdout, re.MULTILINE)
    return found[1] if found else None


class Mirror:
    """It has no checked-out file. Read it through `repository`, by commit id."""

    def __init__(self, url: str, token: str | None = None, *, history: bool = True) -> None:
        self._url = url
        self._depth = [] if history else ["--depth=1"]
        self._token = token
        name = re.sub(r"[^\w.-]", "-", re.split(r"[/:\\]", url.rstrip("/"))[-1])
        self._folder = store.cache_dir() / "mirrors" / store.digest([url, history])[:16]
        self._root = self._folder / (name.removesuffix(".git").strip(".") or "repository")

    @property
    def repository(self) -> Repository:
        return Repository.find(self._root, nested=True)

    def fetch(
        self,
        commits: Sequence[str],
        *,
        reachable_from: Sequence[str] = ("refs/heads/*", "refs/tags/*"),
        tags: bool = False,
    ) -> None:
        """Hold these commits, by full id. Those already here cost no request."""
        with self._open():
            if not (missing := self._missing(commits)):
                return
            wanted = [f"{commit}:refs/kept/{commit}" for commit in missing]
            extra = ["refs/tags/*:refs/tags/*"] if tags else []
            if self._fetch(*wanted, *extra, options=self._depth).ok:
                return
            # Some servers hand out only what a ref names.
            for ref in reachable_from:
                answer = self._fetch(f"{ref}:refs/seen/{ref.removeprefix('refs/')}", *extra)
            for commit in missing:
                if run_git(self._root, "update-ref", f"refs/kept/{commit}", commit).returncode:
                    raise self._failure(f"the commit {commit}", answer)

    def fetch_branch(self, name: str) -> str:
        """Return the commit that a branch of the remote is at now."""
        kept = f"refs/branches/{store.digest(name)[:16]}"
        with self._open():
            answer = self._fetch(f"refs/heads/{name}:{kept}")
            if answer.ok and (commit := self.repository.commit(kept)):
                return commit
        raise self._failure(f"the branch {name}", answer)

    @contextlib.contextmanager
    def _open(self) -> Iterator[None]:
        with locks.locked(self._folder.with_suffix(".lock")):
            git_dir = self._root / ".git"
            if run_git(self._folder.parent, f"--git-dir={git_dir}", "show-ref").returncode > 1:
                store.remove(self._root)
                self._folder.mkdir(mode=0o700, exist_ok=True)
                run_git(
                    self._folder, "init", "--template=", "--object-format=sha1", str(self._root)
                )
            # We hold the only lock that counts: these were left by a fetch that was killed.
            for stale in (*git_dir.glob("*.lock"), *git_dir.glob("refs/**/*.lock")):
                stale.unlink()
            yield

    def _missing(self, commits: Sequence[str]) -> list[str]:
        """Find what is not fetched, by ref, since Git writes one only once its history is here."""
        repository = self.repository
        return [c for c in dict.fromkeys(commits) if repository.commit(f"refs/kept/{c}") != c]

    def _fetch(self, *refspecs: str, options: Sequence[str] = ()) -> process.Completed:
        env = dict(_REMOTE)
        if self._token and self._url.startswith(("https://", "http://")):
            # In the environment, so that it is neither stored nor seen in a list of processes.
            basic = base64.b64encode(f"x-access-token:{self._token}".encode()).decode()
            redact.remember([basic])
            slot = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
            env["GIT_CONFIG_COUNT"] = str(slot + 1)
            env[f"GIT_CONFIG_KEY_{slot}"] = f"http.{self._url}.extraHeader"
            env[f"GIT_CONFIG_VALUE_{slot}"] = f"Authorization: Basic {basic}"
        argv = [*_FETCH, *options, "--end-of-options", self._url, *refspecs]
        command = process.Command(argv, cwd=self._root, env=env)
        return process.run(command, timeout=_FETCH_SECONDS)

    def _failure(self, what: str, answer: process.Completed) -> UnavailableError:
        problem = "it timed out" if answer.timed_out else answer.excerpt(4) or "it is not there"
        return UnavailableError(
            f"cannot fetch {what} from {redact.redact(self._url)}: {problem}",
            "Check the network and your access. After a force-push, run again.",
        )
