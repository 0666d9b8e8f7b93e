"""Replay tests under their own runner, and record what they could see.

A reproduction carries a copy of the definitions that it needs from these modules. So no two of
them may define the same name, and they import each other only by `from .module import name`.
"""
