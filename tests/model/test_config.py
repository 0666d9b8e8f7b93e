import pytest

from twinrun.model.config import read_project_config
from twinrun.system.errors import InputError

TEXT = 'python = 3.10\n\n[checks.pytest]\nargs = ["-k", "café"]\ntimeout = 2.5\n'


def read(files, project="."):
    encoded = {n: t.encode() if isinstance(t, str) else t for n, t in files.items()}
    return read_project_config(encoded.get, project)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_it_is_read_however_it_was_saved(encoding):
    config = read({"twinrun.toml": TEXT.replace("\n", "\r\n").encode(encoding)})
    assert config.python == "3.10"
    assert (config.check("pytest").args, config.check("pytest").timeout) == (("-k", "café"), 2.5)


def test_a_project_beats_the_repository_key_by_key():
    own = '[tool.twinrun]\npython = "3.12"\nchecks.pytest.timeout = 9\n'
    config = read({"twinrun.toml": TEXT, "api/pyproject.toml": own}, "api")
    assert config.python == "3.12"
    assert (config.check("pytest").args, config.check("pytest").timeout) == (("-k", "café"), 9)


@pytest.mark.parametrize(
    ("text", "cause", "remedy"),
    [
        ("pyhton = '3.12'", "unknown key `pyhton`", "`python`"),
        ("[checks.x]\ncomand = ['a']", "checks.x: unknown key `comand`", "`command`"),
        ("[checks.x]\ncommand = 'make lint'", "command", "list"),
        ("[checks.x]\ntimeout = -1", "timeout", "Correct"),
        ("manager = 'rye'", "rye", "Correct"),
        ("version = 2", "version", "Correct"),
        ("python = ", "not valid TOML", "Correct"),
        (f"a = {'[' * 5000}{']' * 5000}", "nests more than", "Flatten"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_remedy(text, cause, remedy):
    with pytest.raises(InputError) as refused:
        read({"twinrun.toml": text})
    assert "twinrun.toml" in refused.value.message
    assert cause in refused.value.message
    assert remedy in refused.value.remedy
