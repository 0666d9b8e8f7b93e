"""Does a review show an undone bug fix as an accident, and the fix itself as intended?

python benchmarks/fixes.py --collect          write the cases to fixes.json, by the rule
python benchmarks/fixes.py [PACKAGE...]       the half that development may look at
python benchmarks/fixes.py --held-out         the other half, of which only totals are shown
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from support.fixes import PACKAGES, TEST_REQUIREMENTS, Fix, fixes_of, is_held_out, pytest_args, undo
from support.planting import take_out
from support.projects import TWINRUN, Checkout, new_checkout, unpack
from support.timing import machine

CASES = Path(__file__).with_suffix(".json")
CHECKS = "--check=pytest,old-tests,public-api,behavior"


def collect() -> None:
    found = []
    for package in PACKAGES:
        with tempfile.TemporaryDirectory() as scratch:
            found += fixes_of(package, Path(scratch))
    CASES.write_text("[\n" + ",\n".join(json.dumps(each) for each in found) + "\n]\n")


def lay_out(checkout: Checkout, fix: Fix, *, is_undone: bool, has_tests: bool) -> None:
    """Make the working tree the release, perhaps without its fix or the tests that notice."""
    scratch = checkout.root.parent
    checkout.run("git", "rm", "-rfq", "--ignore-unmatch", ".")
    unpack(fix.package, fix.new, checkout.root)
    checkout.configure(scratch / "requirements.txt", pytest_args(fix.broken))
    if is_undone:
        unpack(fix.package, fix.old, scratch / fix.old)
        undo(checkout.root, scratch / fix.old, fix.path, fix.function)
    if not has_tests:
        take_out(checkout.root, fix.tests)


def review(checkout: Checkout, fix: Fix, *, forwards: bool) -> dict:
    lay_out(checkout, fix, is_undone=forwards, has_tests=False)
    checkout.commit()
    checkout.run("git", "tag", "--force", f"v{fix.new}")
    lay_out(checkout, fix, is_undone=not forwards, has_tests=forwards)
    checkout.run("git", "add", "--all")
    done = checkout.run(TWINRUN, "review", "--scope=worktree", "--json", CHECKS, check=False)
    return json.loads(done.stdout)


def outcome(report: dict, *, forwards: bool) -> str:
    new = [each for each in report["findings"] if each["change"] == "introduced"]
    unexplained = [each["intent"] == "unexplained" for each in new]
    if not all(each["status"] in ("completed", "not_applicable") for each in report["checks"]):
        return "incomplete"
    if forwards:
        return "alarm" if any(unexplained) else "quiet"
    return "shown" if any(unexplained[:3]) else "missed"


def describe(report: dict) -> None:
    for check in report["checks"]:
        if check["id"] == "behavior" or check["remedy"]:
            print(
                f"    {check['summary']}; {check['reason'] or ''!s:.300}; {check['seconds']:.0f} s"
            )
    for each in report["findings"][:4]:
        proof = each["reproduction"] or {}
        said = " | ".join(str(proof.get(key)) for key in ("call", "before", "after"))
        print(f"    {each['intent']}: {each['message']:.110}\n      {said!r:.330}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*")
    parser.add_argument("--collect", action="store_true")
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--only", choices=["undone", "forwards"])
    parser.add_argument("--most", type=int, help="cases for each package")
    options = parser.parse_args()
    if options.collect:
        collect()
        return
    cases = [Fix(*each) for each in json.loads(CASES.read_text())]
    directions = [each for each in ("undone", "forwards") if options.only in (None, each)]
    tally: Counter[tuple[str, str]] = Counter()
    for package in options.packages or [p for p in PACKAGES if is_held_out(p) == options.held_out]:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "requirements.txt").write_text("\n".join(TEST_REQUIREMENTS))
            checkout = new_checkout(Path(scratch, package))
            for fix in [each for each in cases if each.package == package][: options.most]:
                for direction in directions:
                    report = review(checkout, fix, forwards=direction == "forwards")
                    result = outcome(report, forwards=direction == "forwards")
                    tally[direction, result] += 1
                    if not is_held_out(package):
                        print(f"{result}: {fix.label}, {direction}")
                        describe(report)
        print(
            f"after {package}:",
            ", ".join(f"{n} {' '.join(k)}" for k, n in sorted(tally.items())),
            flush=True,
        )
    print(machine())


if __name__ == "__main__":
    main()
