"""Prepare a stranger's code: the approved side says what to install, and the sandbox builds it."""
