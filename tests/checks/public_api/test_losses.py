"""What is read from source. Every script that comes of it is run on both versions."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import twinrun.guest
from twinrun.checks.public_api.compare import Comparison
from twinrun.checks.public_api.library import Library
from twinrun.checks.public_api.rank import ranked
from twinrun.checks.public_api.selection import affected_modules, changed_modules
from twinrun.source.git import Source, diff_sources
from twinrun.source.git.repository import Repository

NO_REPOSITORY = Repository(Path(), Path(), Path(), Path(), "sha1", False)


def source(files):
    files = {"pkg/__init__.py": ""} | (files if isinstance(files, dict) else {"pkg/m.py": files})
    contents = {path: textwrap.dedent(text).encode() for path, text in files.items()}
    return Source.empty(NO_REPOSITORY).with_files(contents)


def losses(old, new):
    base, head = Library(source(old), ["."], "pkg"), Library(source(new), ["."], "pkg")
    diff = diff_sources(base.source, head.source)
    modules = affected_modules(base, head, changed_modules(base, diff))
    return [loss for loss, _ in ranked(Comparison(base, head).losses(modules), diff)]


def failure(files, script, folder):
    for path, data in source(files).overlay.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    request, answer, path = folder / "request", folder / "answer", folder / "script.py"
    path.write_text(script)
    jobs = [["script", str(path), str(answer)]]
    request.write_text(json.dumps({"jobs": jobs, "import_roots": [str(folder)], "prelude": ""}))
    guest = Path(twinrun.guest.__file__).with_name("run_scripts.py")
    subprocess.run([sys.executable, "-S", guest, request], check=True, cwd=folder)
    return json.loads(answer.read_text()).get("error")


DATA = "from dataclasses import dataclass\n@dataclass\nclass A:\n"
STAR = {"pkg/__init__.py": "from .m import *"}
CHILD = {"pkg/m.py": "from pkg._base import Base\nclass A(Base): ..."}

BROKEN = [
    ("def f(): return 1", "def g(): return 1", "`pkg.m.f` was renamed to `g`"),
    ("LIMIT = 3", "", "`pkg.m.LIMIT` was removed"),
    ({"pkg/a/__init__.py": "", "pkg/a/b.py": "X = 1"}, {}, "the module `pkg.a` was removed"),
    (
        STAR | {"pkg/m.py": "__all__ = ['chain']\ndef chain(): ..."},
        STAR | {"pkg/m.py": "__all__ = []\nfrom itertools import chain"},
        "`pkg.chain` was removed",
    ),
    (
        {"pkg/__init__.py": "from ._impl import f", "pkg/_impl.py": "def f(): ..."},
        {"pkg/_impl.py": "def f(): ..."},
        "`pkg.f` is no longer exported there",
    ),
    (
        CHILD | {"pkg/_base.py": "class Base:\n def __len__(self): ..."},
        CHILD | {"pkg/_base.py": "class Base: ..."},
        "`pkg.m.A.__len__` was removed",
    ),
    ("class E(KeyError): ...", "class E(Exception): ...", "caught by `except KeyError`"),
    ("def f(a, b=1): ...", "def f(a, b): ...", "`b` is now required"),
    ("def f(a, *, k): ...", "def f(a, *, k, n): ...", "`n` is new, and required"),
    ("def f(a, b=1): ...", "def f(a): ...", "`b` was removed"),
    ("def f(a, b=1): ...", "def f(a, c=0, b=1): ...", "`b` moved from position 2 to 3"),
    ("def f(a, b=1): ...", "def f(a, *, b=1): ...", "`b` can now be passed only by keyword"),
    ("def f(data, **kw): ...", "def f(text, **kw): ...", "`data` was renamed to `text`"),
    ("def f(name): ...", "def f(*names): ...", "`name` can now be passed only by position"),
    ("def f(a, b): ...", "def f(a, /, b): ...", "`a` can now be passed only by position"),
    ("def f(a, b): ...", "def f(x, b): ...", "`a` was renamed to `x`"),
    ("def f(*a): ...", "def f(a=1): ...", "`*a` was removed"),
    ("def f(**k): ...", "def f(): ...", "`**k` was removed"),
    ("def f(): ...", "async def f(): ...", "is now `async`"),
    ("class A:\n def f(self, a, b): ...", "class A:\n def f(self, b, a): ...", "`a` moved"),
    ("class A:\n def f(s): ...", "class A:\n @property\n def f(s): ...", "is now a property"),
    ("class A: ...", "class A:\n def __init__(self, a): ...", "`pkg.m.A()`: parameter `a` is new"),
    (DATA + " a: int", DATA + " a: int\n b: int", "`b` is new, and required"),
    (
        "class A:\n @classmethod\n def f(cls, a=1): ...",
        "class A:\n @classmethod\n def f(cls): ...",
        "`pkg.m.A.f()`: parameter `a` was removed",
    ),
]

UNBROKEN = [
    ("class A:\n class Meta: fields = 1", "class A:\n class Meta: exclude = 1"),
    ("import json\nfrom os import path\ndef _f(): ...", ""),
    ("import logging\nlog = logging.getLogger()\nfor each in (): last = each", ""),
    ("__all__ = ['f']\ndef f(): ...\ndef helper(): ...", "__all__ = ['f']\ndef f(): ..."),
    (
        {"pkg/m.py": "from pkg.n import f", "pkg/n.py": "def f(): ..."},
        {"pkg/m.py": "", "pkg/n.py": "def f(): ..."},
    ),
    ({"pkg/__init__.py": "from typing import Any"}, {}),
    ({"pkg/_own.py": "X = 1", "pkg/tests/a.py": "X = 1", "tests/__init__.py": "X = 1"}, {}),
    ("if __name__ == '__main__':\n args = 1", ""),
    ("def f(a): ...", {"pkg/m.py": "from ._new import f", "pkg/_new.py": "def f(a): ..."}),
    ("def f(a): ...", "def g(a): ...\nf = g"),
    ("X = 1", {"pkg/m/__init__.py": "X = 1"}),
    ("def f(a, /): ...", "def f(b, c=1, *d, e=2, **g): ..."),
    ("def f(a, b=1): ...", "def f(*args, **kwargs): ..."),
    ("def f(a, _cache={}): ...", "def f(a): ..."),
    ("class A:\n def f(self): ...", "class _B:\n def f(self): ...\nclass A(_B): ..."),
    ("class A:\n @property\n def x(s): ...", "class A:\n def __init__(self): self.x = 1"),
    ("class A:\n def f(self, a): ...", "class A:\n @staticmethod\n def f(a): ..."),
    ("class A:\n def __init__(self, a): ...", DATA + " a: int"),
    ("class A:\n def __eq__(self, a): ...", "class A: ..."),
    ("def f(a): ...", "def f[T](a: T): ...\ntype Pair[T] = tuple[T, T]"),
]


@pytest.mark.parametrize(("old", "new", "said"), BROKEN, ids=[case[2] for case in BROKEN])
def test_a_loss_has_a_script_that_shows_it(old, new, said, tmp_path):
    [loss] = losses(old, new)
    assert said in loss.message
    assert not loss.needs_run
    assert failure(old, loss.proof, tmp_path / "old") is None
    assert failure(new, loss.proof, tmp_path / "new")


@pytest.mark.parametrize(("old", "new"), UNBROKEN)
def test_no_loss(old, new):
    assert losses(old, new) == []


def test_syntax_newer_than_this_python_is_read():
    [loss] = losses("type Pair[T] = tuple[T, T]\ndef f[T](a: T): ...", "def f[T](a: T): ...")
    assert loss.symbol == "pkg.m.Pair"


def test_what_was_announced_goes_last():
    old = 'def a():\n "Deprecated."\ndef b(): ...\ndef c(x): ...\ndef d(): ...'
    new = {"pkg/m.py": "def c(y): ...", "CHANGES.md": "Removed `b`."}
    assert [loss.symbol[-1] for loss in losses(old, new)] == ["d", "a", "b", "c"]


FORWARDING = """
class Base:
    def __init__(self, size=1, colour=None): ...

class Child(Base):
    def __init__(self, name="", {}):
        super().__init__({})
"""


def test_keywords_that_are_passed_on_count_as_those_of_the_function_that_gets_them():
    old = {"pkg/m.py": FORWARDING.format("**options", "**options")}
    assert losses(old, {"pkg/m.py": FORWARDING.format("size=1, colour=None", "size, colour")}) == []
    [loss] = losses(old, {"pkg/m.py": FORWARDING.format("size=1", "size")})
    assert loss.message == "`pkg.m.Child()`: parameter `colour` was removed"


def test_keywords_that_go_to_a_dependency_prove_no_loss():
    [loss] = losses({"pkg/m.py": "def f(**k): other(**k)"}, {"pkg/m.py": "def f(): other()"})
    assert loss.is_unproven
