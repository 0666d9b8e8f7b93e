"""The project's tests, under unittest's runner or Django's."""

from twinrun.checks.tests.runner import TestRunner

CHECK = TestRunner()
