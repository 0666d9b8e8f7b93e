"""How a review that was interrupted hands over what it had found."""

from twinrun.model.report import Report

RUN_AGAIN = "Run it again. The checks that finished are not repeated."


class Interrupted(KeyboardInterrupt):
    """An interruption that carries the partial report of the review."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report
