"""How twinrun's own time and memory grow with ten times the files, or ten times the old findings.

Own time is the CPU time of twinrun's process, without that of the tools which it starts.

    python benchmarks/scale.py
"""

import sys
import tempfile
from pathlib import Path

from support.projects import Checkout, new_checkout
from support.timing import machine

MANIFEST = """
[project]
name = "large"
version = "1"

[dependency-groups]
dev = ["ruff"]

[tool.uv]
package = false

[tool.ruff.lint]
select = ["F"]
"""
MEASURE = """
import atexit, resource, sys
def report():
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=sys.stderr)
atexit.register(report)
from twinrun.cli import main
main()
"""
# Files, and old findings in each.
CASES = {
    "files": [(5_000, 0), (50_000, 0)],
    "old findings": [(200, 50), (2_000, 50)],
}


def generate(root: Path, files: int, findings: int) -> Checkout:
    checkout = new_checkout(root)
    (root / "pyproject.toml").write_text(MANIFEST)
    for number in range(files):
        file = root / f"package_{number // 100}/module_{number}.py"
        file.parent.mkdir(exist_ok=True)
        faults = "".join(f"print(missing_{n})\n" for n in range(findings))
        file.write_text(f"{faults}\n\ndef function_{number}(x):\n    return x + {number}\n")
    checkout.run("uv", "lock", "-q")
    checkout.commit()
    return checkout


def review(checkout: Checkout) -> tuple[float, float]:
    """Shift the lines of one file, and review that. Returns seconds and MB."""
    file = checkout.root / "package_0/module_0.py"
    file.write_text(f"# Shifted.\n{file.read_text()}")
    done = checkout.run(sys.executable, "-c", MEASURE, "review", "--depth=quick")
    seconds, megabytes = done.stderr.split()[-2:]
    return float(seconds), float(megabytes)


def main() -> None:
    print(f"{machine()}\n\n| case | review | small | large | growth | peak memory |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, sizes in CASES.items():
        runs = []
        for files, findings in sizes:
            with tempfile.TemporaryDirectory() as scratch:
                checkout = generate(Path(scratch, "large"), files, findings)
                runs.append((review(checkout), min(review(checkout) for _ in range(2))))
        amounts = " → ".join(f"{files * (findings or 1):,}" for files, findings in sizes)
        for state, (small, _), (large, peak) in zip(("cold", "warm"), *runs, strict=True):
            figures = f"{small:.2f} s | {large:.2f} s | {large / small:.1f} × | {peak:.0f} MB"
            print(f"| {amounts} {name} | {state} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
