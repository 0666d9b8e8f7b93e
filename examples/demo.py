"""Plant two bugs in a copy of the example shop, and review them. Its tests catch only one."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BUGS = {
    "max(prices, default=0)": "sorted(prices)[-1]",
    "sum(prices) + postage(sum(prices))": "sum(prices) + postage(dearest(prices))",
}
GIT = ["git", "-c", "user.name=Demo", "-c", "user.email=demo@example.invalid"]


def plant_bugs(shop: Path) -> Path:
    """Commit a copy of the shop, and leave the bugs in its working tree."""
    shutil.copytree(Path(__file__).with_name("shop"), shop)
    for step in ("init -q -b main", "add .", "commit -q --no-verify --no-gpg-sign -m Open"):
        subprocess.run([*GIT, *step.split()], cwd=shop, check=True)
    basket = shop / "src/shop/basket.py"
    for right, wrong in BUGS.items():
        basket.write_text(basket.read_text().replace(right, wrong))
    return shop


def main() -> int:
    for right, wrong in BUGS.items():
        print(f"- {right}\n+ {wrong}")
    print("\n$ twinrun review", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        shop = plant_bugs(Path(scratch, "shop"))
        review = subprocess.run([sys.executable, "-m", "twinrun", "review"], cwd=shop)
    # The demonstration has worked when the review fails.
    return 0 if review.returncode == 1 else 1


if __name__ == "__main__":
    sys.exit(main())
