"""Logging what is wrong once, when it begins and when it ends, however much it flickers."""

import logging

log = logging.getLogger(__name__)

SETTLED_SECONDS = 30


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
