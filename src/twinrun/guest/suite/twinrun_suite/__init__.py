"""Steer and record a run of the project's tests. PYTEST_DONT_REWRITE

Functions of the standard library are imported by name, since tests mock the modules' attributes.
"""
