import json

import pytest

from twinrun.advise.pins import read_pins
from twinrun.advise.policy import read_approved
from twinrun.source.git import Repository, Source
from twinrun.system.errors import InputError

URL, ONE, TWO = "https://git.example/acme/tables.git", "a" * 40, "b" * 40
UV = f'[[package]]\nname = "tables"\nsource = {{ git = "{URL}?branch=main#{ONE}" }}\n'
POETRY = f"""
[[package]]
name = "plain"
[[package]]
name = "tables"
source = {{ type = "git", url = "{URL}", reference = "main", resolved_reference = "{ONE}" }}
"""
LAKE = {"packages": [{"name": "«tables»", "url": URL, "rev": ONE}, {"name": "x", "type": "path"}]}


@pytest.fixture
def pins(repo):
    def read(files):
        encoded = {k: v if isinstance(v, bytes) else v.encode() for k, v in files.items()}
        source = Source.empty(Repository.find(repo.root)).with_files(encoded)
        return [(pin.name, pin.url, pin.commit) for pin in read_pins(source, read_approved(source))]

    return read


@pytest.mark.parametrize(
    "files",
    [
        {"uv.lock": UV, "requirements-old.txt": f"git+{URL}@main"},
        {"poetry.lock": POETRY, "twinrun.toml": f"advise.pins.Tables = '{ONE}'"},
        {"lake-manifest.json": json.dumps(LAKE)},
        {
            "requirements.txt": f"six==1\r\ntables[x] @ git+{URL}@{ONE} ; os_name\r\n".encode(
                "utf-16"
            )
        },
        {"requirements/a.txt": "-r ../b.in", "b.in": f"-e git+{URL}@{ONE}#egg=tables\n-r b.in"},
        {"requirements.txt": f"# git+{URL}@main\ngit+{URL}@{ONE}  # why"},
        {"api/uv.lock": UV, "twinrun.toml": "advise.locks = ['api/uv.lock']"},
    ],
)
def test_each_kind_of_lock_gives_the_exact_commit(pins, files):
    assert pins(files) == [("tables", URL, ONE)]


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"requirements.txt": f"git+{URL}@v1.2"}, "`v1.2`, which is not a full commit id"),
        ({"requirements.txt": "t @ git+ssh://git@git.example/t.git"}, "no revision"),
        ({"uv.lock": UV.replace(ONE, ONE[:12])}, "not a full commit id"),
        ({"uv.lock": UV.replace('"tables"', '"../up"')}, "not a package's name"),
        ({"uv.lock": UV, "poetry.lock": POETRY.replace(ONE, TWO)}, f"and to {TWO} in poetry.lock"),
        ({"uv.lock": UV, "twinrun.toml": f"advise.pins.tables = '{TWO}'"}, f"uv.lock has {ONE}"),
        ({"twinrun.toml": f"advise.pins.tables = '{TWO}'"}, "no lock pins it"),
        ({"twinrun.toml": "advise.document = []"}, "unknown key `document`"),
        ({"twinrun.toml": "advise.documents = ['../secret']"}, "not inside the repository"),
        ({"twinrun.toml": "advise.overlays.nameing = 'a.md'"}, "no rubric `nameing`"),
    ],
)
def test_what_is_symbolic_or_disagrees_is_refused(pins, files, problem):
    with pytest.raises(InputError, match=problem):
        pins(files)
