"""Follows what surrounds the rows of a table: comments, phase markers and section titles."""

import re

from msgspec.structs import replace

from firmware_bridge.parsing.lines import NAMED, Line, split
from firmware_bridge.samples import MAX_NAME, Phase
from firmware_bridge.settings import WireFormat

# Not a spreadsheet's #N/A or #DIV/0!, nor a column that is named #.
COMMENT = re.compile(r'//|#(?!N/A|[A-Z/0]+[!?]|"?[,;])')
# What a board sends as it powers up. One such character within a word is a wrong encoding instead.
BOOT_NOISE = re.compile(r"^(?:.{0,8}?[\ufffd\0-\x08].?)?[\ufffd\0-\x08](?:.*[\ufffd\0-\x08])?")
# A banner such as ### PUMP ON ### that lacks a line end between it and a row.
GLUED_ROW = re.compile(r"#{2,}+[^#]*+#{2,}+ *([-+]?\d[^#]*)|([^#]*\d)#{2,}+[^#]*+#{2,}+\s*")
OWN_COMMENT = "# enose-edge "
DECLARED_RATE = re.compile(r"\brate_hz=(\d+(?:\.\d+)?)")
DECLARED_UNITS = re.compile(r"\bunits=(counts|volts|ohms)\b")


class Scanner:
    def __init__(self, wire: WireFormat) -> None:
        self.wire = wire  # the config, and under it what a comment has declared
        self.phase = Phase.BASELINE  # by the marker lines
        self._section = ""
        self._config = wire
        self._markers = wire.markers.by_phase() if wire.markers else []
        self._matched = [0] * len(Phase)  # lines of each marker seen during this phase

    def scan(self, text: str) -> Line | None:
        """The line's cells. None for a blank line, a marker, or a comment that is no header."""
        if "##" in text and (line := self._unglue(text)):
            return line
        if self._markers and self._mark(text):
            return None
        bare = text.lstrip(' \t"')
        if COMMENT.match(bare):
            self._declare(bare)
            line = split(bare.lstrip("#/"))
            line.is_comment = True
            return None if line.numbers() or not line.width else line
        line = split(text)
        line.phase, line.section = self.phase, self._section
        if line.separator in (" ", NAMED) and not line.is_row():
            self._section = " ".join((*line.names, *line.cells))[:MAX_NAME]
        return line if line.width else None

    def _unglue(self, text: str) -> Line | None:
        """The row on a banner's line. The banner may be a marker, before or after the row."""
        glued = GLUED_ROW.fullmatch(text)
        if not (glued and (line := split(glued[1] or glued[2])).is_row() and line.width > 1):
            return None
        before = self.phase
        self._mark(text)
        line.phase, line.section = self.phase if glued[1] else before, self._section
        return line

    def is_plain(self, text: str) -> bool:
        """Whether these lines hold no comment or marker, and so can be read in bulk."""
        if "#" in text or ("/" in text and "//" in text):
            return False
        return not any(marker in text for texts in self._markers for marker in texts)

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
