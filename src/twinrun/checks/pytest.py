"""The project's tests, under its own pytest, configuration and plugins."""

from twinrun.checks.runner import TestRunner

CHECK = TestRunner()
