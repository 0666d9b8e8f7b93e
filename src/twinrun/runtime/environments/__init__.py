"""Interpreters and virtual environments, whatever project they serve."""
