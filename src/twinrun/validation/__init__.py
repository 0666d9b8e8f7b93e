"""Settle by running: a command that the repository declares, or a caller's suspicion."""
