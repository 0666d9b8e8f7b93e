"""Review a change to a Python project by running it before and after."""

__version__ = "0.1.0"
