"""Joins a sample that is spread over several lines into one row.

A kind of line is known by the names in it or, where those are alike, by its tag or the title above
it. Kinds with sensors set the pace. The climate may come less often, and its last value stands.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise

from firmware_bridge.parsing.cells import split_unit
from firmware_bridge.parsing.cycle import Cycle, Sample, order_of
from firmware_bridge.parsing.lines import NAMED, Line, Shape
from firmware_bridge.parsing.names import ESCAPE, REASONS, names_sensor, role, words

Kind = tuple[Shape, str]  # the second is the tag or title, where it is needed
COUNTED = {"sample", "reading", "measurement", "frame", "packet", "row", "cycle", "loop"}
MAX_LABELS = 64  # more tags than this are a count, not the names of banks


def roles_in(line: Line) -> dict[str, str | None]:
    pairs = zip(line.names, line.cells, strict=False)
    return {name: role(name, split_unit(cell)[1]) for name, cell in pairs}


def sensors_in(line: Line) -> set[str]:
    """The names in a line that may be sensors'."""
    return {name for name, found in roles_in(line).items() if found is None}


def _tag(line: Line) -> str:
    """A word in the first cell does for a tag, as in `A,512,498`."""
    is_word = not line.names and line.cells[0].isidentifier() and line.separator != " "
    return line.tag or (line.cells[0] if is_word else "")


class Gatherer:
    """Made from the first rows, and the `anchor`: one of the commonest that hold sensors."""

    def __init__(self, rows: Sequence[Line], anchor: Line, expected: Sequence[str]) -> None:
        self.ignored: dict[str, str] = {}
        self.sure = True
        self._labelled_by: dict[Shape, str] = {}
        self._examples: dict[Kind, Line] = {}  # of the kinds that are joined, in order
        self._held: dict[Hashable, Line | None] = {}
        self._skipped: set[Kind] = set()
        rows = [row for row in rows if bool(row.names) == bool(anchor.names)]
        self._find_labels(rows)
        paced = self._choose(rows, anchor)
        seen = [kind for row in rows if (kind := self._kind(row)) in paced]
        order = order_of(seen, self._start(rows, paced, expected))
        self._examples = {kind: self._examples[kind] for kind in (order or paced)} | self._examples
        self._cycle = Cycle(seen, order)
        self._names = self._name_columns()

    @property
    def is_needed(self) -> bool:
        return len(self._examples) > 1

    def _find_labels(self, rows: Sequence[Line]) -> None:
        """Lines of one shape are of several kinds if their tags or titles come by turns."""
        alike: dict[Shape, list[Line]] = defaultdict(list)
        for row in rows:
            alike[row.shape].append(row)
        for shape, lines in alike.items():
            for field in ("tag", "section"):
                labels = [getattr(line, field) for line in lines]
                counts = Counter(labels)
                if words(labels[-1]) & COUNTED:
                    continue
                changes = sum(one != other for one, other in pairwise(labels))
                if changes < max(2, 0.8 * (len(labels) - 1)) or len(counts) > MAX_LABELS:
                    continue
                if sum(count > 1 for count in counts.values()) >= max(2, len(counts) - 1):
                    self._labelled_by[shape] = field
                    break
                self.sure = False

    def _kind(self, line: Line) -> Kind:
        shape = line.shape
        field = self._labelled_by.get(shape)
        return shape, getattr(line, field) if field else ""

    def _choose(self, rows: Sequence[Line], anchor: Line) -> list[Kind]:
        """Sort the kinds into those that set the pace, those that are held, and the rest."""
        kinds = [self._kind(row) for row in rows]
        ours = self._kind(anchor)
        counts = Counter(kinds)
        recurring = set(kinds[kinds.index(ours) :])  # unlike the lines printed at boot
        paced = []
        for kind, line in dict(zip(kinds, rows, strict=True)).items():
            is_frequent = 2 * counts[kind] > counts[ours] and (counts[kind] > 1 or kind == ours)
            if kind not in recurring or not (kind == ours or self._is_other_part(line, anchor)):
                continue
            sensors = sensors_in(line)
            is_slow_sensor = any(map(names_sensor, sensors)) and not sensors & sensors_in(anchor)
            if is_frequent or (is_slow_sensor and counts[kind] > 1):
                paced.append(kind)
            elif not sensors and {"temperature", "humidity"} & set(roles_in(line).values()):
                self._held[kind] = None
            else:
                self.sure = self.sure and not is_slow_sensor
                if counts[kind] > 1 and line.names and not sensors & sensors_in(anchor):
                    self._skipped.add(kind)
                    for name, found in roles_in(line).items():
                        self.ignored[name] = REASONS.get(found or "", "it comes too seldom")
                continue
            self._examples[kind] = line
        return paced

    def _is_other_part(self, line: Line, anchor: Line) -> bool:
        """Whether it adds to the anchor's sample, rather than being another form of that line."""
        if self._kind(line)[1] or _tag(line) != _tag(anchor):
            return bool(line.names or _tag(line) or self._kind(line)[1])
        return bool(line.names) and sensors_in(line) != sensors_in(anchor)

    def _start(self, rows: Sequence[Line], paced: list[Kind], expected: Sequence[str]) -> Kind:
        """The kind that begins a sample, since reading may have begun in the middle of one.

        That is the one under a title, or with the time, or with a model's first channel.
        """
        timed = [kind for kind in paced if "time" in roles_in(self._examples[kind]).values()]
        gaps = Counter(
            self._kind(two) for one, two in pairwise(rows) if two.number > one.number + 1
        )
        titled = [kind for kind in paced if gaps[kind] > 1]
        known = [
            kind
            for kind in paced
            for name in self._examples[kind].names or ["]"]
            if expected and expected[0].endswith(name) and self._label(kind) in expected[0]
        ]
        return next((some[0] for some in (titled, timed, known) if len(some) == 1), paced[0])

    def _label(self, kind: Kind) -> str:
        return (kind[1] or _tag(self._examples[kind])).strip(" :=-*[]")

    def _name_columns(self) -> tuple[str, ...]:
        """Where two kinds use one name for a sensor, each sensor is named with its line's tag."""
        sensors = [name for line in self._examples.values() for name in sensors_in(line)]
        collide = len(set(sensors)) < len(sensors)
        names: list[str] = []
        for place, (kind, line) in enumerate(self._examples.items(), 1):
            label = self._label(kind) or f"bank {place}"
            if not line.names:
                names += [f"{label}[{n}]" for n in range(1, line.width + 1)]
            for name, found in roles_in(line).items():
                if collide and found is None:
                    names.append((ESCAPE if role(f"{label} {name}") else "") + f"{label} {name}")
                else:
                    names.append(f"{name} ({label})" if name in names else name)
        return tuple(names)

    def accepts(self, line: Line) -> bool:
        kind = self._kind(line)
        return kind in self._examples or kind in self._skipped

    def add(self, line: Line) -> list[Line | None]:
        """The rows that this line completes, with None for one that was lost."""
        if (kind := self._kind(line)) in self._held:
            self._held[kind] = line
        elif kind in self._examples:
            return [self._join(sample) for sample in self._cycle.add(kind, line)]
        return []

    def finish(self) -> list[Line | None]:
        return [self._join(sample) for sample in self._cycle.finish()]

    def reset(self) -> None:
        self._cycle.reset()
        self._held = dict.fromkeys(self._held)

    def _join(self, sample: Sample | None) -> Line | None:
        if sample is None:
            return None
        cells: list[str] = []
        for kind, example in self._examples.items():
            line = sample.get(kind) or self._held.get(kind)
            if example.names:
                named = dict(zip(line.names, line.cells, strict=True)) if line else {}
                cells += [named.get(name, "nan") for name in dict.fromkeys(example.names)]
            else:
                cells += line.cells[: example.width] if line else ["nan"] * example.width
        first = next(iter(sample.values()))
        return Line(NAMED, cells, self._names, "", first.stamp, "", first.phase, first.number)
