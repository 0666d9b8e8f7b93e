"""Which runner a project's tests get."""

import pytest

CASE = "import unittest\n\n\nclass T(unittest.TestCase):\n    def test_a(self): ...\n"
PLAIN = "def test_a(): ...\n"
MANAGE = "from django.core.management import execute_from_command_line\n"


@pytest.mark.parametrize(
    "written",
    [
        {"tests/test_a.py": PLAIN},
        {"tests/test_a.py": CASE, "conftest.py": ""},
        {"tests/test_a.py": CASE, "requirements-dev.txt": "pytest\n"},
        {"app/tests.py": CASE, "manage.py": MANAGE, "requirements.txt": "pytest\npytest-django\n"},
    ],
)
def test_pytest(found, written):
    assert set(found(written)) == {"pytest"}


@pytest.mark.parametrize(
    ("written", "command"),
    [
        ({"tests/test_a.py": CASE}, "-m unittest discover -s tests"),
        ({"tests/test_a.py": CASE, "tests/__init__.py": ""}, "-m unittest discover"),
        ({"a_test.py": CASE}, "-m unittest discover -p *_test.py"),
        (
            {"app/tests.py": CASE, "manage.py": MANAGE, "requirements.txt": "pytest"},
            "manage.py test",
        ),
        ({"tests/test_a.py": CASE, "tests/settings.py": "INSTALLED_APPS = []"}, "-m django test"),
        (
            {"tox.ini": "[testenv]\ndeps = pytest\ncommands = python -m unittest -v app.suite"},
            "-m unittest -v app.suite",
        ),
    ],
)
def test_unittest_and_django(found, written, command):
    [(name, runner)] = found(written, selected=["django"]).items()
    assert (name, " ".join(runner.program + runner.args)) == ("unittest", command)


def test_a_coverage_threshold_in_the_command_stays_in_force(found):
    tox = {"tox.ini": "[testenv]\ncommands = pytest --cov=app --cov-report=xml --cov-fail-under=90"}
    assert found(tox, selected=["pytest-cov"])["pytest"].args == (
        "--cov=app",
        "--cov-fail-under=90",
    )
    assert found(tox)["pytest"].args == ()
