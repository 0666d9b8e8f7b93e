"""Run, trace and select the project's tests, under pytest or unittest.

`suite` says how they run, and `head` makes a review's run. A review that is served from the cache
imports only `suite` and `inputs`.
"""
