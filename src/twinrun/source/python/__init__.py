"""Read Python of any version or encoding without running it."""

from twinrun.source.python.compare import Differences, differences
from twinrun.source.python.definitions import Definition, Parameter
from twinrun.source.python.imports import Import, module_name, scan_imports
from twinrun.source.python.module import Comment, Module, parse
from twinrun.source.python.nodes import dotted, fingerprint, statements, unparse

__all__ = [
    "Comment",
    "Definition",
    "Differences",
    "Import",
    "Module",
    "Parameter",
    "differences",
    "dotted",
    "fingerprint",
    "module_name",
    "parse",
    "scan_imports",
    "statements",
    "unparse",
]
