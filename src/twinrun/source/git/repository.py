"""The `git` program, asked only questions that write nothing."""

import contextlib
import hashlib
import os
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from twinrun.system import log
from twinrun.system.errors import InputError, UnavailableError
from twinrun.system.process import inherited_environment

# No index refresh, replacement object, lazy fetch, monitor or hook: each writes, or misleads.
_READ_ONLY = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_GIT = ("git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")


def run_git(
    folder: Path, *args: str, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    started = time.monotonic()
    try:
        done = subprocess.run(
            [*_GIT, *args],
            cwd=folder,
            env={**inherited_environment(), **_READ_ONLY, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        if not folder.is_dir():
            raise InputError(f"{folder} does not exist", "Check the path.") from None
        raise UnavailableError("`git` was not found", "Install Git 2.31 or later.") from None
    log.process_ended(("git", *args), folder, done.returncode, time.monotonic() - started)
    log.process_output(stdout=done.stdout, stderr=done.stderr)
    return done


class Repository(Struct, frozen=True):
    root: Path
    git_dir: Path
    common_dir: Path
    index_file: Path
    hash_name: str
    is_shallow: bool
    # More folders in which Git looks for objects.
    borrowed: tuple[Path, ...] = ()
    # A cache with the whole history and the tags of commits that the checkout may lack.
    mirror: "Repository | None" = None

    @classmethod
    def find(cls, folder: Path, *, nested: bool = False) -> "Repository":
        """Return the checkout that holds a folder.

        A nested one ignores the index that a hook names.
        """
        answer = run_git(
            folder,
            *("rev-parse", "--show-object-format", "--is-shallow-repository"),
            *("--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"),
        )
        if answer.returncode:
            raise _not_a_checkout(folder, answer.stderr.decode(errors="replace"))
        hash_name, shallow, *paths = os.fsdecode(answer.stdout).rstrip("\n").split("\n")
        root, git_dir, common_dir = (Path(path).resolve() for path in paths)
        named = None if nested else os.environ.get("GIT_INDEX_FILE")
        index_file = root / named if named else git_dir / "index"
        return cls(root, git_dir, common_dir, index_file, hash_name, shallow == "true")

    def with_mirror(self, mirror: "Repository") -> "Repository":
        """Add a cache's commits. Submodules, large files and environments stay the checkout's."""
        borrowed = (*self.borrowed, mirror.common_dir / "objects")
        return replace(self, borrowed=borrowed, is_shallow=False, mirror=mirror)

    def with_submodule_objects(self) -> "Repository":
        """Add the objects of submodules that were removed, or that another worktree checked out."""
        stores = []
        for top in {self.git_dir / "modules", self.common_dir / "modules"}:
            for folder, children, files in os.walk(top):
                if "HEAD" in files and "objects" in children:
                    stores.append(Path(folder, "objects"))
                    children[:] = [name for name in children if name == "modules"]
        return replace(self, borrowed=tuple(stores))

    def output(self, *args: str) -> bytes:
        answer = run_git(self.root, *args, env=self._variables)
        if answer.returncode:
            raise self._failure(args[0], answer.stderr.decode(errors="replace").strip())
        return answer.stdout

    def ask(self, *args: str) -> str | None:
        """Return Git's answer, or None if it has none."""
        answer = run_git(self.root, *args, env=self._variables)
        return None if answer.returncode else os.fsdecode(answer.stdout).rstrip("\n")

    def commit(self, ref: str) -> str | None:
        return self.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def blob_id(self, data: bytes) -> str:
        blob = hashlib.new(self.hash_name, b"blob %d\0" % len(data), usedforsecurity=False)
        blob.update(data)
        return blob.hexdigest()

    def file_id(self, path: str, size: int) -> str:
        """Return the blob id of a file of any size."""
        blob = hashlib.new(self.hash_name, b"blob %d\0" % size, usedforsecurity=False)
        with open(path, "rb", buffering=0) as file:
            while chunk := file.read(2**18):
                blob.update(chunk)
        return blob.hexdigest()

    def blobs(self, ids: Iterable[str]) -> Iterator[bytes]:
        """Yield the raw content of each object, in order."""
        started = time.monotonic()
        batch = subprocess.Popen(
            [*_GIT, "cat-file", "--batch"],
            cwd=self.root,
            env=inherited_environment() | _READ_ONLY | self._variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=2**16,
        )
        with contextlib.ExitStack() as stack:
            stack.callback(
                lambda: log.process_ended(
                    ("git", "cat-file", "--batch"),
                    self.root,
                    batch.returncode,
                    time.monotonic() - started,
                )
            )
            stack.enter_context(batch)
            assert batch.stdin
            assert batch.stdout
            for oid in ids:
                with contextlib.suppress(BrokenPipeError):
                    os.write(batch.stdin.fileno(), f"{oid}\n".encode())
                header = batch.stdout.readline().split()
                if len(header) != 3:
                    raise self._failure("cat-file", f"the object {oid[:10]} is missing")
                data = batch.stdout.read(int(header[2]))
                batch.stdout.read(1)
                yield data

    @property
    def _variables(self) -> dict[str, str]:
        return {
            "GIT_INDEX_FILE": str(self.index_file),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(map(str, self.borrowed)),
            # Where the checkout's history is cut short, the mirror's goes on.
            **({"GIT_SHALLOW_FILE": ""} if self.mirror else {}),
        }

    def _failure(self, command: str, problem: str) -> InputError:
        if self.ask("config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"):
            return InputError(
                "this partial clone lacks files that the review needs, and twinrun never fetches",
                "Fetch them with `git fetch --refetch --no-filter`, or clone without --filter.",
            )
        return InputError(f"git {command} failed: {problem}", "Check it with `git fsck`.")


def _not_a_checkout(folder: Path, problem: str) -> InputError:
    if "not a git repository" in problem:
        return InputError(
            f"{folder} is not a Git repository",
            "Run twinrun inside one, or create one with `git init`.",
        )
    first, *rest = problem.strip().removeprefix("fatal: ").splitlines() or [""]
    remedy = " ".join(" ".join(rest).split()) or "Run twinrun inside a checkout."
    return InputError(f"Git cannot use {folder}: {first}", remedy)
