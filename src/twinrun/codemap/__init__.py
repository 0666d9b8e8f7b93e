"""A map of a codebase whose claims cite source. Nothing here runs the code or calls a model.

Only what a review needs is imported here. The map's commands are in `operations`.
"""

from twinrun.codemap.impact import impact_of

__all__ = ["impact_of"]
