import pytest

from support.mapping import BILLS, RATES, entity

DESK = """
    \"""Check guests in.\"""
    import click

    @click.group()
    def cli(): ...

    @cli.group("room")
    def rooms_group(): ...

    @rooms_group.command()
    def check_in(name: str, key="hunter2hunter2", *, nights: int = 1) -> None:
        \"""Give a guest a room.

        And more.
        \"""

    class Desk(Base):
        def __init__(self, size: Annotated[int, Field("hunter2hunter2")]): ...
        async def ring(self): ...
    """


def test_context_needs_no_map_and_puts_what_a_file_uses_before_the_rest(inn):
    inn.repo.append(RATES, "".join(f"def unused_{n}(): ...\n" for n in range(60)))
    before = inn.repo.contents()
    shown = inn.run("context", BILLS, "--tokens", 80).stdout
    assert shown.index("def bill(nights)") < shown.index("def rate(nights)")
    assert ("rooms" in shown, "left out" in shown) == (False, True)
    assert inn.repo.contents() == before


@pytest.mark.parametrize("tokens", [50, 120, 400])
def test_context_keeps_to_its_budget(inn, tokens):
    inn.repo.append(RATES, "".join(f"def season_{n}(night: int): ...\n" for n in range(200)))
    assert 2 * tokens < len(inn.run("context", "--tokens", tokens).stdout) <= 3.5 * tokens


def test_context_of_a_topic_shows_only_current_claims(mapped):
    mapped.apply(entity("week", mapped.cite(RATES), summary="A week is cheaper."))
    assert "A week is cheaper." in mapped.run("context", "nightly", "rates").stdout
    mapped.repo.replace(RATES, "7", "14")
    assert "cheaper" not in mapped.run("context", "rates").stdout
    assert mapped.run("context", "src/none.py").code == 2


def test_pages_give_signatures_purposes_and_the_names_that_a_user_types(inn):
    inn.repo.write({"src/inn/desk.py": DESK})
    inn.repo.append("pyproject.toml", 'front = "inn.desk:cli"\n')
    inn.run("bootstrap", "--write-mode", "local")
    page = inn.page("packages/src-inn.md")
    assert "def check_in(name: str, key=..., *, nights: int = 1) -> None" in page
    assert all(words in page for words in ("class Desk(Base)", "__init__(self, size: int)"))
    assert ("Give a guest a room." in page, "And more" in page) == (True, False)
    assert "`front room check-in` | command: Give a guest a room." in inn.page("entry-points.md")
    assert not any(b"hunter2" in data for data in inn.contents().values())
