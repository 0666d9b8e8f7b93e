import os
import string
from unittest import mock
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twinrun.model.check import Outcome
from twinrun.model.finding import Observation
from twinrun.system.redact import redact

secrets = st.text(string.ascii_letters + string.digits + '/+="\\é', min_size=8, max_size=40)


@settings(derandomize=True, deadline=None)
@given(secrets, st.text(), st.text())
def test_a_secret_of_the_environment_survives_in_no_field(secret, before, after):
    seen = Observation(message=before + secret + after, detail=quote(secret, safe=""))
    with mock.patch.dict(os.environ, DEPLOY_TOKEN=secret):
        [masked] = redact(Outcome(observations=(seen,))).observations
    assert secret not in masked.message
    assert masked.detail == "***"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://me:hunter2@example.invalid/x", "https://me:***@example.invalid/x"),
        (f"https://{'t' * 20}@example.invalid", "https://***@example.invalid"),
        ("ssh://git@example.invalid", "ssh://git@example.invalid"),
        (f"using ghp_{'a' * 36}.", "using ***."),
        ("Authorization: Bearer abcdef.123456", "Authorization: Bearer ***"),
    ],
)
def test_credentials_are_known_by_their_shape(text, expected):
    assert redact(text) == expected


def test_a_secret_is_masked_as_an_assertion_quotes_it():
    key = "-----BEGIN PRIVATE KEY-----\nTUFERSBVUA==\n-----END PRIVATE KEY-----"
    with mock.patch.dict(os.environ, DB_PASSWORD="back\\slash\n2"):
        assert redact(repr([key, "back\\slash\n2"])) == "['***', '***']"


def test_ordinary_values_are_left_alone():
    outcome = Outcome(reason="true and /run/agent.sock")
    with mock.patch.dict(os.environ, USE_TOKEN="true", SSH_AUTH_SOCK="/run/agent.sock"):
        assert redact(outcome) is outcome
