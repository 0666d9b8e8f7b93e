"""The models that can be asked. A new provider is one module and one line in this table."""

from twinrun.advise.providers.claude import Claude
from twinrun.advise.providers.codex import Codex
from twinrun.advise.providers.kiro import Kiro
from twinrun.advise.providers.local import Local
from twinrun.advise.providers.pi import Pi
from twinrun.advise.providers.protocol import Price, Provider

# Prices serve only to estimate. The operator's configuration can replace them.
PROVIDERS: dict[str, Provider] = {
    "claude": Claude("opus", Price(4, 20, 0.2)),
    "sonnet": Claude("sonnet", Price(2, 10, 0.2)),
    "codex": Codex("gpt-6.2-sol", Price(2, 10, 0.1)),
    "kiro": Kiro("claude-sonnet-4.5", Price(3, 15, 0.3)),
    "deepseek": Pi("deepseek/deepseek-v4-pro", Price(0.51, 1.6, 0.23)),
    "minimax": Pi("minimax/minimax-m3", Price(0.3, 1.2, 0.06)),
    "grok": Pi("x-ai/grok-4.3", Price(1.25, 2.5, 0.2)),
    "local": Local(),
}
