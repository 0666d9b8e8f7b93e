"""Overlap two pieces of work that mostly wait for other programs."""

import threading
from collections.abc import Callable
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def side_by_side(first: Callable[[], A], second: Callable[[], B]) -> tuple[A, B]:
    """Where both fail, the error is the first one's."""
    answers: list[B] = []
    errors: list[BaseException] = []

    def work() -> None:
        try:
            answers.append(second())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        answer = first()
    finally:
        thread.join()
    if errors:
        raise errors[0]
    return answer, answers[0]
