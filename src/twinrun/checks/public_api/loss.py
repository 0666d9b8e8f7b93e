"""Something that a caller could do on base and cannot on head, with a script that shows it."""

from typing import NamedTuple

from msgspec import Struct

from twinrun.checks.public_api.namespace import Binding


class Loss(Struct, frozen=True):
    rule: str
    # The public name by which a caller meets it.
    symbol: str
    message: str
    # The code of base that it comes from, and what stands there in head, if anything.
    old: Binding
    new: Binding | None
    # A script that passes on base and fails on head.
    proof: str
    # Reading cannot settle it, as when a module has `__getattr__`. Only a run can.
    needs_run: bool = False
    # Its script tries the signature alone, with arguments that base may have refused further on.
    is_unproven: bool = False


class PublicName(NamedTuple):
    module: str
    # Within the module, as in "Cart.total".
    local: str

    def __str__(self) -> str:
        return f"{self.module}.{self.local}"

    def child(self, name: str) -> "PublicName":
        return PublicName(self.module, f"{self.local}.{name}")

    def script(self, *lines: str, imports: str = "") -> str:
        own = f"from {self.module} import {self.local.partition('.')[0]}"
        blocks = [f"import {imports}" if imports else "", own, "\n".join(lines)]
        return "\n\n".join(filter(None, blocks)) + "\n"
