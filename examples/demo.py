"""Plant bugs in copies of a library and of a web application, and review them.

Their tests catch one of the four.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# By example: the file to edit, and each text in it with its replacement.
BUGS = {
    "shop": (
        "src/shop/basket.py",
        {
            "max(prices, default=0)": "sorted(prices)[-1]",
            "sum(prices) + postage(sum(prices))": "sum(prices) + postage(dearest(prices))",
        },
    ),
    "notes": (
        "notes.py",
        {
            "from note where id = :id and owner = :user": "from note where id = :id",
            "set archived = 1 where id = :id": "set archived = 1 where id >= :id",
        },
    ),
}
GIT = ["git", "-c", "user.name=Demo", "-c", "user.email=demo@example.invalid"]


def plant_bugs(folder: Path, example: str = "shop") -> Path:
    """Commit a copy of an example, and leave its bugs in the working tree."""
    shutil.copytree(Path(__file__).with_name(example), folder)
    for step in ("init -q -b main", "add .", "commit -q --no-verify --no-gpg-sign -m Open"):
        subprocess.run([*GIT, *step.split()], cwd=folder, check=True)
    path, edits = BUGS[example]
    for right, wrong in edits.items():
        (folder / path).write_text((folder / path).read_text().replace(right, wrong))
    return folder


def main() -> int:
    for example, (_, edits) in BUGS.items():
        for right, wrong in edits.items():
            print(f"- {right}\n+ {wrong}")
        print("\n$ twinrun review", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            folder = plant_bugs(Path(scratch, example), example)
            review = subprocess.run([sys.executable, "-m", "twinrun", "review"], cwd=folder)
        print()
        # A review that fails has done its work.
        if review.returncode not in (0, 1):
            return review.returncode
    return 0


if __name__ == "__main__":
    sys.exit(main())
