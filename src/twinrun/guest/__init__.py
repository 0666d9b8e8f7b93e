"""Scripts that run inside the project's interpreter.

They use the standard library only, run on Python 3.8 and later, import nothing from twinrun, and
answer in JSON through a file. They are passed in by path, never installed.
"""
