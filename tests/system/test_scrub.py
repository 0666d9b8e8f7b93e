import pytest

from twinrun.system.scrub import IN_COMMAND_IDS, IN_TEST_IDS, mask_locations, relative_paths, scrub


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("<Cart object at {}>", "0x7f3a2c00", "0x9e1f40"),
        ("<shop.Cart...{}>", "x7f3a2c", "x7f11ab"),
        ("<Mock id='{}'>", "1403", "1409"),
        ("took {}", "12ms", "1.5 seconds"),
        ("no file {}", "/var/folders/x1/T/a", "/tmp/pytest-3/b"),
        ("no file {}", r"C:\Users\me\AppData\Local\Temp\a", "/private/tmp/b"),
        ("at {} it broke", "2024-01-02T10:11:12.5", "2025-03-04 09:00:01"),
        ("app.py:{}: wrong", "10:4", "12"),
        ("Line {} of PID {}", "3", "40"),
        ("plugins: mock-3.1{}", ".dev5+g4c4c223", ".dev6+gccd1a15.d20260813"),
        ("http://localhost:{}/a", "40001", "51234"),
    ],
)
def test_two_runs_of_one_failure_read_alike(template, one, other):
    assert scrub(template.replace("{}", one)) == scrub(template.replace("{}", other))


@pytest.mark.parametrize("text", ["assert 250 == 260", "colour 0xff0000", "KeyError: 'v2'"])
def test_what_a_failure_says_is_kept(text):
    assert scrub(text) == text


def test_the_rules_behind_finding_ids_stay_as_released():
    text = (
        "<A at 0x7f3a2c00> 0xABCDEF <a.B...x7f3a2c> id='14' 01234567-89ab-cdef-0123-456789abcdef "
        "/tmp/a+b /var/folders/x '/a...b' pytest-3 popen-gw1 2024-01-02 10:11:12.5 12ms 1.5 s "
        '1700000000.25 line 3 Line 4 a.py:5:6: "a.py", 7 pid=8 localhost:40001/'
    )
    assert scrub(text, IN_TEST_IDS) == (
        "<A at #> 0xABCDEF <a.B#> id='#' # # # '#' # # 2024-01-02 # 12ms # "
        '# line # Line 4 a.py:#:6: "a.py", # pid=# localhost:#/'
    )
    assert scrub(text, IN_COMMAND_IDS) == (
        "<A at #> # <a.B...x7f3a2c> id='14' # #+b /var/folders/x '/a...b' pytest-3 popen-gw1 # # # "
        '1700000000.25 line # Line # a.py#: "a.py", 7 pid=# localhost:40001/'
    )


def test_locations_are_masked_readably():
    text = "<A at 0x7f3a2c00> wrote '/var/folders/x/a' in 12ms"
    assert mask_locations(text) == "<A at 0x…> wrote '/tmp/…' in 12ms"


def test_paths_lose_the_sides_own_folders():
    text = "/w/base/a.py in /w/base, from '/env/lib/site-packages/b.py'"
    assert relative_paths(text, "/w/base") == "a.py in ., from 'b.py'"
