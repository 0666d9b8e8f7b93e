"""Read Python of any version or encoding without running it."""

from twinrun.syntax.compare import Differences, differences
from twinrun.syntax.definitions import Definition, Parameter
from twinrun.syntax.imports import Import, module_name, scan_imports
from twinrun.syntax.module import Comment, Module, parse
from twinrun.syntax.nodes import dotted, fingerprint, statements, unparse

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
