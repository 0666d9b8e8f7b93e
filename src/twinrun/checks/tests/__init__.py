"""Run, trace and select the project's tests. `runner` is the check, and the place to start."""
