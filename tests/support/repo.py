"""A real Git repository, and twinrun run inside it as a user would."""

import json
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

TWINRUN = str(Path(sys.executable).with_name("twinrun"))


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def project(self):
        [only] = self.json["projects"]
        return only

    def check(self, name):
        [only] = [check for check in self.json["checks"] if check["id"] == name]
        return only

    def findings(self, check=None, change="introduced"):
        return [
            finding
            for finding in self.json["findings"]
            if finding["change"] == change and (check is None or finding["check"] == check)
        ]


class Repo:
    def __init__(self, root, env):
        self.root = root
        self.env = env

    def write(self, files):
        """Text is dedented; bytes are written as they are."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).lstrip("\n").encode()
            path.write_bytes(content)

    def append(self, name, text):
        path = self.root / name
        path.write_text((path.read_text() if path.exists() else "") + textwrap.dedent(text))

    def replace(self, name, old, new):
        path = self.root / name
        before, found, after = path.read_text().partition(old)
        assert found, f"{old!r} is not in {name}"
        path.write_text(before + new + after)

    def run(self, *argv, cwd=".", env=None, timeout=600):
        done = subprocess.run(
            [str(word) for word in argv],
            cwd=self.root / cwd,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=timeout,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def sh(self, *argv, **options):
        """Run a set-up command, which must succeed."""
        result = self.run(*argv, **options)
        assert result.code == 0, result.stdout + result.stderr
        return result.stdout.strip()

    def git(self, *args):
        return self.sh("git", *args)

    def commit(self, message="Change"):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def twinrun(self, *args, **options):
        result = self.run(TWINRUN, *args, **options)
        # pytest shows this when the test fails.
        print(ascii(args), result.code, result.stdout[:8000], result.stderr, sep="\n")
        assert "Traceback (most recent call last)" not in result.stderr
        assert "hit a bug" not in result.stdout + result.stderr
        return result

    def review(self, *args, depth="quick", **options):
        """A JSON review that must leave every byte of the repository as it was."""
        before = self.contents()
        result = self.twinrun("review", "--json", "--depth", depth, *args, **options)
        assert self.contents() == before
        return result

    def contents(self):
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {path: hash(path.read_bytes()) for path in files}

    def use_own_home(self):
        """Start from empty twinrun state, in place of that which the tests share for speed."""
        home = self.root.parent / "twinrun-home"
        self.env["TWINRUN_HOME"] = str(home)
        return home
