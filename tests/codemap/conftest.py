import pytest

from support.mapping import BILLS, INN, RATES, ROOMS, Mapper, entity, relation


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


@pytest.fixture
def described(mapped):
    rates, bills, rooms = map(mapped.cite, (RATES, BILLS, ROOMS))
    assert not mapped.apply(
        entity("rate", rates),
        entity("bill", bills),
        entity("rooms", rooms),
        entity("hotel", rooms, kind="system"),
        relation("bill", "calls", "rate", bills),
        relation("hotel", "contains", "bill", rooms),
        relation("hotel", "contains", "rooms", rooms),
    ).code
    return mapped
