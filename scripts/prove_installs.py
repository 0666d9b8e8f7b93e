"""Install twinrun in each supported way, outside the checkout, and prove each with a real review.

Every cell reviews the example shop with its two planted bugs, and must find both. Interpreters are
sought on PATH and in pyenv; a cell whose interpreter is missing is reported as not proved.

    .venv/bin/python scripts/prove_installs.py [WORD]

With a word, only the cells whose installer has it are run.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import uv

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT / "examples"))

from demo import plant_bugs  # noqa: E402

UV = uv.find_uv_bin()
CLI_PYTHONS = ("3.11", "3.12", "3.13", "3.14")
PROJECT_PYTHONS = ("3.8", "3.9", "3.10", *CLI_PYTHONS)

CONFINED = "uv tool, with no bubblewrap and no namespaces"

Argv = list[str | Path]


def find_python(version: str) -> str | None:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = next(pyenv.glob(f"versions/{version}.*/bin/python"), None)
    return str(found) if found else shutil.which(f"python{version}")


def run(*argv: str | Path, cwd: Path | None = None) -> None:
    subprocess.run(argv, cwd=cwd, check=True, capture_output=True)


def install(installer: str, source: str, python: str, scratch: Path) -> Argv:
    """Returns the command that starts twinrun."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for name in ("UV_TOOL_DIR", "UV_TOOL_BIN_DIR", "PIPX_HOME", "PIPX_BIN_DIR", "PIPX_MAN_DIR"):
        os.environ[name] = str(folder / ("bin" if "BIN" in name else name.lower()))
    if installer == "uvx":
        return [
            UV,
            "tool",
            "run",
            "-q",
            "--isolated",
            "--refresh-package=twinrun",
            "--python",
            python,
            "--from",
            source,
            "twinrun",
        ]
    if installer == "pipx":
        run(UV, "tool", "run", "pipx", "install", "--python", python, source)
    else:
        run(UV, "tool", "install", "--python", python, source)
    return [folder / "bin/twinrun"]


def review(twinrun: Argv, shop: Path, cli: str, project: str) -> str:
    argv = [*twinrun, "review", "--json", "--no-cache", "--python", str(find_python(project))]
    done = subprocess.run(argv, cwd=shop, capture_output=True, text=True)
    if done.returncode != 1:
        return f"FAILED with exit status {done.returncode}: {done.stderr[-300:]}"
    report = json.loads(done.stdout)
    blocking = {f["check"] for f in report["findings"] if f["severity"] == "P1"}
    versions = [side["python"]["version"] for side in (report["controller"], *report["projects"])]
    as_asked = [version.rpartition(".")[0] for version in versions] == [cli, project]
    unfinished = [
        c["id"] for c in report["checks"] if c["status"] not in ("completed", "not_applicable")
    ]
    if as_asked and not unfinished and blocking == {"pytest", "behavior"}:
        return "proved"
    return f"FAILED: ran on {versions}, blocked by {sorted(blocking)}, unfinished {unfinished}"


def review_confined(twinrun: Argv, shop: Path, cli: str, project: str) -> str:
    """Review as under Docker's defaults: bubblewrap is gone, and no namespace can be made."""
    if not (outer := shutil.which("bwrap")):
        return "not proved: it takes bubblewrap to forbid namespaces"
    confined: Argv = [outer, "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]
    confined += ["--uid", "1000", "--gid", "1000"]
    for folder in os.get_exec_path():
        if (program := Path(folder, "bwrap")).exists():
            confined += ["--ro-bind", os.devnull, program.resolve()]
    doctor = subprocess.run([*confined, *twinrun, "doctor", "--json"], capture_output=True)
    found = json.loads(doctor.stdout)
    sandbox = found["sandbox"]["name"], [each["problem"] for each in found["passed_over"]]
    if sandbox != ("Landlock", ["bubblewrap is not on PATH"]):
        return f"FAILED: the sandbox was {sandbox}"
    return review([*confined, *twinrun], shop, cli, project)


def cells(scratch: Path, word: str) -> Iterator[tuple[str, str, str, str, str]]:
    run(UV, "build", "--out-dir", scratch / "dist", cwd=CHECKOUT)
    sources = {
        "wheel": str(next(scratch.glob("dist/*.whl"))),
        "sdist": str(next(scratch.glob("dist/*.tar.gz"))),
        "Git URL": f"git+{CHECKOUT.as_uri()}",
    }
    shop = plant_bugs(scratch / "shop")
    wanted = [
        (installer, source, "3.11", "3.12")
        for installer in ("pipx", "uv tool", "uvx")
        for source in sources
    ]
    wanted += [("uv tool", "wheel", cli, "3.11") for cli in CLI_PYTHONS[1:]]
    wanted += [("uv tool", "wheel", "3.11", project) for project in PROJECT_PYTHONS]
    wanted += [(CONFINED, "wheel", "3.11", "3.12")]
    for installer, source, cli, project in dict.fromkeys(c for c in wanted if word in c[0]):
        python = find_python(cli)
        if python is None or find_python(project) is None:
            yield installer, source, cli, project, "not proved: no such interpreter here"
            continue
        twinrun = install(installer, sources[source], python, scratch)
        # Each uvx run is a fresh installation, which must get on with the state of the last.
        prove = review_confined if installer == CONFINED else review
        results = {prove(twinrun, shop, cli, project) for _ in range(1 + (installer == "uvx"))}
        yield installer, source, cli, project, "; ".join(sorted(results))


def main() -> int:
    print("| installer | from | twinrun's Python | project's Python | result |")
    print("| --- | --- | --- | --- | --- |")
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["UV_PYTHON_DOWNLOADS"] = "never"
        os.environ["TWINRUN_HOME"] = str(Path(scratch, "state"))
        for cell in cells(Path(scratch), "".join(sys.argv[1:2])):
            print(f"| {' | '.join(cell)} |", flush=True)
            failed |= "FAILED" in cell[-1]
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
