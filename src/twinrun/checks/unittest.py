"""The project's tests, under unittest's runner or Django's."""

from twinrun.checks.runner import TestRunner

CHECK = TestRunner()
