import pytest

from support.mapping import INN, Mapper


@pytest.fixture
def inn(repo, monkeypatch):
    """A committed project with no map."""
    repo.write(INN)
    repo.commit()
    repo.use_own_home()
    for name in ("TWINRUN_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.setenv(name, repo.env[name])
    monkeypatch.chdir(repo.root)
    return Mapper(repo)


@pytest.fixture
def mapped(inn):
    assert inn.run("bootstrap", "--write-mode", "local").code == 0
    return inn
