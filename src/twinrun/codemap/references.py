"""How one file refers to others, before any name is resolved."""

import re
from collections.abc import Iterable

from msgspec import Struct

from twinrun.codemap.blobs import analyse_files
from twinrun.codemap.paths import is_python, language_of
from twinrun.source import python as syntax
from twinrun.source.git import Source
from twinrun.source.python.roles import is_named_for_tests

_MOST_SEARCHED = 2 * 2**20
_QUOTED = re.compile(rb"""["']([\w./-]{1,200}[.:][A-Za-z_][\w.:-]{0,200})["']""")
_LOADED = re.compile(
    rb"""(?:import_module|__import__|importorskip|run_module)\(\s*["']([\w.]+)["']\s*[,)]"""
)
_RUN = re.compile(rb"""-m(?:["'],\s*["']| )([A-Za-z_][\w.]*)""")
_LISTED = re.compile(rb"(?:pytest_plugins|INSTALLED_APPS)[^=\n]{0,40}=\s*([^\])=]{0,5000})")
_PREFIX = re.compile(rb"""["']([A-Za-z_][\w.]{0,200})\.(?:\{|%s|["']\s*\+)""")
_COMPUTED = re.compile(
    rb"""(?:import_module|__import__)\((?!\s*["'][\w.]+["']\s*[,)])|iter_modules\(|walk_packages\("""
)
_WALKED = re.compile(rb"(?:iter_modules|walk_packages)\(\s*(?:path=)?([\w.]{1,200})\.__path__")
_NAME = rb"""["']\.*([A-Za-z_]\w{0,100})["']"""
_GIVEN_TO_A_LOADER = re.compile(rb"(?:import|load|module)\w{0,40}[(\[]\s*" + _NAME)
_IMPORT_LINE = re.compile(
    rb"^[ \t]*(?:(?:pub )?(?:c?import|use|using|mod|source|from|\} from|# ?include)\b"
    rb'|.{0,200}(?:\brequire(?:_relative|_once)?|\bimport\(|\bfrom ["\'])|"[\w./-]+"$).{0,300}',
    re.MULTILINE,
)


class References(Struct, frozen=True, array_like=True, gc=False):
    # As in "shop.cart.receipt" or "..money.Cents".
    imports: tuple[str, ...] = ()
    # Modules that a string names for loading. "a.*" is any module below `a`.
    loads: tuple[str, ...] = ()
    # Other strings that may name a module or a file.
    mentions: tuple[str, ...] = ()
    # It imports by a name that it computes.
    computes_imports: bool = False
    # In other languages, the words on lines that look like imports.
    words: tuple[str, ...] = ()
    # Strings that may be the last part of the name of a module that it loads.
    last_names: tuple[str, ...] = ()


def references_in(source: Source, paths: Iterable[str]) -> dict[str, References]:
    code = filter(language_of, paths)
    return analyse_files(source, code, _find_references, References, "references-3")


def _find_references(path: str, data: bytes) -> References:
    text = data[:_MOST_SEARCHED]
    mentions = _distinct(_QUOTED.findall(text))
    if not is_python(path):
        words = re.findall(rb"[A-Za-z_][\w-]*", b" ".join(_IMPORT_LINE.findall(text)))
        return References(mentions=mentions, words=_distinct(words))
    # A plain search is many times faster than these patterns, and rules most files out.
    may_load = any(word in text for word in (b"_module", b"__import__", b"orskip", b"walk_pack"))
    computes = may_load and _COMPUTED.search(text) is not None
    loads = _LOADED.findall(text) if may_load else []
    loads += [name + b".__main__" for name in _RUN.findall(text)]
    if b"pytest_plugins" in text or b"INSTALLED_APPS" in text:
        loads += re.findall(rb"""["']([\w.]+)["']""", b" ".join(_LISTED.findall(text)))
    if computes:
        loads += [prefix + b".*" for prefix in _PREFIX.findall(text)]
        loads += [package + b".*" for package in _WALKED.findall(text)]
    names = _last_names(text, computes) if is_named_for_tests(path) else []
    return References(_imports(text), _distinct(loads), mentions, computes, (), _distinct(names))


def _last_names(text: bytes, computes: bool) -> list[bytes]:
    """Return the words that a test hands to a loader. Any may be, where it computes the name."""
    if computes or b"fromlist" in text:
        names = re.findall(_NAME, text)
    else:
        names = _GIVEN_TO_A_LOADER.findall(text)
    return [name for name in names if name != b"__main__"]


def _imports(data: bytes) -> tuple[str, ...]:
    names = (
        "." * each.level + ".".join(filter(None, (each.module, each.name)))
        for each in syntax.scan_imports(data.decode("utf-8-sig", errors="replace"))
    )
    return tuple(dict.fromkeys(names))


def _distinct(found: Iterable[bytes]) -> tuple[str, ...]:
    return tuple(each.decode() for each in dict.fromkeys(found))
