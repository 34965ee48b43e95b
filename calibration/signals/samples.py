"""Samples on their way through the segmenter, and the two bounded buffers that hold some."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

TRACE_POINTS = 63  # the baseline makes 64


@dataclass(slots=True)
class Samples:
    values: Floats  # (n, channels), finite
    time: Floats  # (n,)
    climate: Floats  # (n, 2): temperature and humidity, NaN where unknown

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.values[rows], self.time[rows], self.climate[rows])

    def then(self, later: Self) -> Self:
        return type(self)(
            np.concatenate([self.values, later.values]),
            np.concatenate([self.time, later.time]),
            np.concatenate([self.climate, later.climate]),
        )

    @classmethod
    def none(cls, channels: int) -> Self:
        return cls(np.empty((0, channels)), np.empty(0), np.empty((0, 2)))


class History:
    """The newest `size` readings."""

    def __init__(self, size: int, channels: int) -> None:
        self._size = size
        self._rows = np.empty((2 * size, channels))  # twice the size, so that it seldom shifts
        self._end = 0

    def add(self, values: Floats) -> None:
        values = values[-self._size :]
        if self._end + len(values) > len(self._rows):
            self._rows[: self._size] = self.last(self._size)
            self._end = self._size
        self._rows[self._end : self._end + len(values)] = values
        self._end += len(values)

    def last(self, count: int) -> Floats:
        """A view of up to `count` readings, oldest first, valid until the next `add`."""
        return self._rows[max(0, self._end - min(count, self._size)) : self._end]


class Trace:
    """Evenly spaced samples of an exposure of any length: the spacing doubles when it fills."""

    def __init__(self, channels: int) -> None:
        self._rows = np.empty((TRACE_POINTS, channels + 4))
        self._seen, self._kept, self._stride = 0, 0, 1

    def add(self, samples: Samples, phase: int) -> None:
        while self._seen + len(samples) > TRACE_POINTS * self._stride:
            thinned = self._rows[: self._kept : 2].copy()
            self._kept, self._stride = len(thinned), 2 * self._stride
            self._rows[: self._kept] = thinned
        first = -self._seen % self._stride
        self._seen += len(samples)
        if first < len(samples):
            due = samples[first :: self._stride]
            rows = self._rows[self._kept : self._kept + len(due)]
            rows[:, :-4], rows[:, -4], rows[:, -3:-1] = due.values, due.time, due.climate
            rows[:, -1] = phase
            self._kept += len(due)

    def points(self) -> tuple[Samples, NDArray[np.uint8]]:
        """The samples kept, and the phase of each."""
        rows = self._rows[: self._kept]
        samples = Samples(rows[:, :-4].copy(), rows[:, -4], rows[:, -3:-1])
        return samples, rows[:, -1].astype(np.uint8)
