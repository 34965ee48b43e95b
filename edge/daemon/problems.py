"""What is wrong with the learning, and a log that gives each problem's start and end once."""

import logging

from calibration.learning.recognizer import Recognizer
from edge.mqtt.trust import MANY_UNANSWERED

log = logging.getLogger(__name__)

SETTLED_SECONDS = 30
LOW_ACCURACY = 0.8


def learning_problems(recognizer: Recognizer | None) -> list[str]:
    """The texts hold no changing figure, so that each is logged once."""
    if recognizer is None or len(recognizer.gases) < 2:
        return []
    accuracy, problems = recognizer.estimated_accuracy, []
    if accuracy is not None and accuracy < LOW_ACCURACY:
        problems.append(
            f"the estimated accuracy is under {LOW_ACCURACY:.0%}: answer the label requests, "
            "measure some standards, or calibrate again"
        )
    if recognizer.unanswered >= MANY_UNANSWERED:
        problems.append(
            f"the last {MANY_UNANSWERED} label requests are unanswered: run `enose label`"
        )
    return problems


class ProblemLog:
    def __init__(self) -> None:
        self._seen_at: dict[str, float] = {}

    def note(self, problems: list[str], now: float) -> None:
        """Take all that is wrong at the monotonic time `now`."""
        for problem in problems:
            if problem not in self._seen_at:
                log.warning("%s", problem)
            self._seen_at[problem] = now
        for problem, seen_at in list(self._seen_at.items()):
            if now - seen_at > SETTLED_SECONDS:
                log.info("over for %d s: %s", SETTLED_SECONDS, problem)
                del self._seen_at[problem]
