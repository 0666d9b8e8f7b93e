"""Read Python of any version or encoding without running it."""

from twinrun.source.python.compare import Differences, changed_functions, differences
from twinrun.source.python.definitions import Definition, Parameter
from twinrun.source.python.imports import Import, scan_imports
from twinrun.source.python.locations import importable_modules, module_file, module_name, root_above
from twinrun.source.python.module import Comment, Module, parse
from twinrun.source.python.names import alias_name, assigned_names, bound_names, names_in
from twinrun.source.python.nodes import dotted, fingerprint, is_inert, span, statements, unparse

__all__ = [
    "Comment",
    "Definition",
    "Differences",
    "Import",
    "Module",
    "Parameter",
    "alias_name",
    "assigned_names",
    "bound_names",
    "changed_functions",
    "differences",
    "dotted",
    "fingerprint",
    "importable_modules",
    "is_inert",
    "module_file",
    "module_name",
    "names_in",
    "parse",
    "root_above",
    "scan_imports",
    "span",
    "statements",
    "unparse",
]
