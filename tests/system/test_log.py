import logging
import re
import sys

import pytest

from twinrun.system import log, process
from twinrun.system.process import Command


@pytest.fixture
def logged(capsys):
    """Returns what a piece of work logs at a verbosity."""

    def run(verbosity, work):
        log.enable(verbosity)
        work()
        return capsys.readouterr().err

    yield run
    logger = logging.getLogger("twinrun")
    logger.handlers = []
    logger.setLevel(logging.NOTSET)


def python(program, *args, **options):
    return Command([sys.executable, "-ISc", program, *args], **options)


def test_each_verbosity_adds_to_the_last(logged, tmp_path):
    def work():
        process.run(python("print(6 * 7, 'apples'); raise SystemExit(3)", cwd=tmp_path), timeout=60)

    assert logged(0, work) == ""
    brief = logged(1, work)
    assert re.search(rf"exit 3 after \d+\.\d\d s: .*SystemExit.* \(in {tmp_path}\)", brief)
    assert "42 apples" not in brief
    assert "| 42 apples" in logged(2, work)


def test_secrets_and_control_characters_never_reach_the_screen(logged, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "can'ary-5d1e77")

    def work():
        logging.getLogger("twinrun.runtime.plan").info("chose %s", f"{secret}\x1b[2J\nforged")
        process.run(python("import sys; print(sys.argv[1], chr(27))", secret), timeout=60)

    text = logged(2, work)
    assert "runtime: chose ***\\x1b[2J\n        | forged\n" in text
    assert "5d1e77" not in text
    assert "\x1b" not in text


def test_a_worker_and_a_timeout_are_logged_once_each(logged):
    def work():
        with process.start(python("input()")):
            pass
        process.run(python("import time; time.sleep(600)"), timeout=0.05)

    endings = re.findall(r"process: (.*) after", logged(1, work))
    assert endings == ["stopped", "timed out"]
