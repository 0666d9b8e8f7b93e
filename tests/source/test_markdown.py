import pytest

from twinrun.source.markdown import code_blocks


@pytest.mark.parametrize(
    ("text", "blocks"),
    [
        ("Say:\n```Sh title=a\none\n```\nand\n~~~\ntwo\n~~~", [("sh", "one\n"), ("", "two\n")]),
        ("````md\n```sh\ninner\n```\n````", [("md", "```sh\ninner\n```\n")]),
        ("Example:\n    ```{python}\n    f(\n      1)\n    ```", [("python", "f(\n  1)\n")]),
        ("1. Run:\n   ```sh\n   make\n   ```", [("sh", "make\n")]),
        ("<details>\n```json\r\n{}\r\n```\r\n</details>", [("json", "{}\n")]),
        ("Use ```a``` in a line.\n\n    indented", []),
    ],
)
def test_blocks_are_found_with_their_language(text, blocks):
    assert [(each.language, each.text) for each in code_blocks(text)] == blocks


def test_a_block_knows_its_lines_even_if_it_never_ends():
    closed, unclosed = code_blocks("a\n```\nb\nc\n```\n```\nd")
    assert (list(closed.lines), list(closed.code_lines)) == ([2, 3, 4, 5], [3, 4])
    assert (list(unclosed.lines), list(unclosed.code_lines)) == ([6, 7], [7])
