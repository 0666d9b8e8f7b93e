"""The half of the behavior search that runs beside the project's code. `launch.py` starts it."""
