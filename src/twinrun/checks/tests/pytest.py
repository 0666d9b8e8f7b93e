"""The project's tests, under its own pytest, configuration and plugins."""

from twinrun.checks.tests.runner import TestRunner

CHECK = TestRunner()
