"""Small projects for the runtime's tests, and short ways to ask twinrun about them."""

import base64
import zipfile

from support.loopback import Loopback, Reply

HATCHLING = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'


# `ensure_str` came with six 1.12.
NEEDS_NEW_SIX = "import six\n\n\ndef test_six():\n    assert six.ensure_str(b'a') == 'a'\n"


def manifest(name="app", dependencies=(), more="", backend=HATCHLING):
    listed = ", ".join(f'"{each}"' for each in dependencies)
    return (
        f'{backend}\n[project]\nname = "{name}"\nversion = "1.0"\nrequires-python = ">=3.9"\n'
        f"dependencies = [{listed}]\n{more}"
    )


def inspect(repo, *args, **options):
    return repo.twinrun("runtime", "inspect", "--json", *args, **options).project


def prepare(repo, *args, **options):
    before = repo.contents()
    result = repo.twinrun("runtime", "prepare", "--json", *args, **options)
    assert repo.contents() == before
    assert result.code == (3 if result.project["failure"] else 0)
    return result.project


def evaluate(repo, program, *args, **options):
    """What a Python program prints in the project's environment."""
    before = repo.contents()
    result = repo.twinrun("runtime", "exec", *args, "--", "python", "-c", program, **options)
    assert repo.contents() == before
    assert result.code == 0
    return result.stdout.strip()


def failed_tests(repo, *args, **options):
    """The tests that the change broke, in a review that could compare the two sides."""
    result = repo.review("--check", "pytest", *args, **options)
    assert result.json["complete"]
    return [finding["symbol"] for finding in result.findings("pytest")]


def is_stale(project, command):
    failure = project["failure"] or {}
    return failure.get("capability") == "lock" and command in failure["remedy"]


def chosen(project, *subjects):
    return [each["value"] for each in project["choices"] if each["subject"] in subjects]


def wheel(folder, name, version="1.0", requires=(), source=""):
    """Write a real wheel with one module."""
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    files = {
        f"{name}.py": source or f"VERSION = {version!r}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in [*files, f"{info}/RECORD"])
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return path


class PrivateIndex(Loopback):
    """Serves a folder of wheels to those who give the password."""

    def __init__(self, folder, password):
        super().__init__()
        self.folder = folder
        self.password = password
        self.drops_connections = False
        self._server.handle_error = lambda *_: None

    def url(self, password):
        return self.origin.replace("//", f"//deploy:{password}@") + "/simple"

    def answer(self, request):
        if self.drops_connections:
            raise ConnectionAbortedError
        expected = base64.b64encode(f"deploy:{self.password}".encode()).decode()
        if request.headers.get("authorization") != f"Basic {expected}":
            return Reply(b"", 401)
        name = request.path.strip("/").rpartition("/")[2]
        if name.endswith(".whl"):
            return Reply((self.folder / name).read_bytes())
        links = [f'<a href="/{w.name}">{w.name}</a>' for w in self.folder.glob(f"{name}-*.whl")]
        return Reply("".join(links).encode(), 200 if links else 404, {"Content-Type": "text/html"})
