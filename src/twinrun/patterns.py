"""Regular expressions that cost nothing on import. A cached review uses few of those it loads."""

import re
from typing import Any, AnyStr, cast


class _Deferred:
    def __init__(self, pattern: Any, flags: int) -> None:
        self._recipe = pattern, flags

    def __getattr__(self, name: str) -> object:
        found = vars(self)[name] = getattr(re.compile(*self._recipe), name)
        return found


def deferred(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Compiled on first use. Call its methods: the functions of `re` do not accept it."""
    return cast("re.Pattern[AnyStr]", _Deferred(pattern, flags))
