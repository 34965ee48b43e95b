"""Takes in the lines around the rows of a table: comments, phase markers and headers."""

import re
from collections import deque

from msgspec.structs import replace

from firmware_bridge.lines import Line, split
from firmware_bridge.samples import Phase
from firmware_bridge.settings import WireFormat

COMMENT = re.compile(r"//|#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #N/A or #DIV/0!
OWN_COMMENT = "# enose-edge "
DECLARED_RATE = re.compile(r"\brate_hz=(\d+(?:\.\d+)?)")
DECLARED_UNITS = re.compile(r"\bunits=(counts|volts|ohms)\b")
HEADINGS_KEPT = 8


class Scanner:
    def __init__(self, wire: WireFormat) -> None:
        self.wire = wire  # the config, and under it what a comment has declared
        self.phase = Phase.BASELINE  # by the marker lines
        self.headings: deque[Line] = deque(maxlen=HEADINGS_KEPT)  # any may be the header
        self._config = wire
        self._markers = wire.markers.by_phase() if wire.markers else []
        self._matched = [0] * len(Phase)  # lines of each marker seen during this phase

    def scan(self, text: str) -> Line | None:
        """The line's cells, or None for a blank line, a comment or a marker."""
        if self._mark(text):
            return None
        bare = text.lstrip(' \t"')
        if COMMENT.match(bare):
            self._declare(bare)
            if not (comment := split(bare.lstrip("#/"))).numbers():
                self.headings.append(comment)
            return None
        line = split(text)
        return line if line.width else None

    def _mark(self, text: str) -> bool:
        for phase, texts in zip(Phase, self._markers, strict=False):
            can_follow = self.phase == Phase.SAMPLE if phase == Phase.PURGE else phase != self.phase
            if texts and can_follow and texts[self._matched[phase]] in text:
                self._matched[phase] += 1
                if self._matched[phase] == len(texts):
                    self.phase, self._matched = phase, [0] * len(Phase)
                return True
        return any(marker in text for texts in self._markers for marker in texts)

    def _declare(self, comment: str) -> None:
        if comment.startswith(OWN_COMMENT):  # the config describes the board, not our rendering
            self.wire, self._config = WireFormat(units=self._config.units), WireFormat()
        if self._config.rate_hz is None and (rate := DECLARED_RATE.search(comment)):
            self.wire = replace(self.wire, rate_hz=float(rate[1]))
        if not self._config.units and (units := DECLARED_UNITS.search(comment)):
            self.wire = replace(self.wire, units=units[1])
