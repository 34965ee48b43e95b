"""Answers the `map` command, from the model's examples and the stored traces."""

from collections import defaultdict

import numpy as np

from calibration.learning.projection import Projection
from calibration.signals.feature_sets import Floats
from edge.device.durable_model import DurableModel
from edge.device.examples import calibration_of, ratio_columns
from edge.device.verdict import significant
from edge.protocol.messages import Trace
from edge.protocol.summaries import GasPlace, MapResponse, Point

NEWEST = 20  # exposures of a gas that say where it is now
LIKELIEST = 3  # gases whose responses are given with an exposure


class GasMap:
    def __init__(self, model: DurableModel) -> None:
        self._model = model
        self._fitted: tuple[int, Projection] | None = None  # with a hash of what it was fitted to

    def respond(self, exposure_id: int | None) -> MapResponse:
        model = self._model
        if len(model.gases) < 2:
            return MapResponse(status="ok")
        examples = model.existing().examples()
        calibration = calibration_of(examples)
        project, seen = self._projection(calibration), self._exposures()
        response, likeliest = MapResponse(status="ok"), []
        for exposures in seen.values():
            if exposure_id is not None and exposure_id in exposures:
                response.exposure = _point(project(exposures[exposure_id][None])[0])
                likeliest = self._likeliest(exposure_id, exposures[exposure_id])
        columns = ratio_columns(model.rig) if model.rig else []
        for gas, rows in sorted(calibration.items()):
            newest = [features for _, features in sorted(seen[gas].items())[-NEWEST:]]
            recent = np.array(newest) if newest else rows
            points = project(recent)
            centre = np.median(points, axis=0)
            place = GasPlace(
                gas=gas,
                examples=sum(example.gas == gas for example in examples),
                calibrated=_point(np.median(project(rows), axis=0)),
                now=_point(centre),
                spread=significant(float(np.median(np.hypot(*(points - centre).T))), 3),
            )
            if gas in likeliest:
                peaks = np.median(recent[:, columns], axis=0) - 1
                place.peaks = [significant(peak, 3) for peak in peaks.tolist()] or None
                place.trace = self._typical_trace(gas, project, centre, exposure_id)
            response.gases.append(place)
        return response

    def _projection(self, calibration: dict[str, Floats]) -> Projection:
        gases = np.array([gas for gas, rows in calibration.items() for _ in rows])
        features = np.vstack(list(calibration.values()))
        digest = hash((features.tobytes(), gases.tobytes()))
        if not self._fitted or self._fitted[0] != digest:
            self._fitted = digest, Projection(features, gases)
        return self._fitted[1]

    def _exposures(self) -> dict[str | None, dict[int, Floats]]:
        """Features by gas and exposure id. An exposure with no label counts as its best guess."""
        recognizer = self._model.existing()
        found: dict[str | None, dict[int, Floats]] = defaultdict(dict)
        for exposure in recognizer.unlabelled():
            found[exposure.guess][exposure.exposure_id] = exposure.features
        for example in recognizer.examples():
            if example.exposure_id is not None:
                found[example.gas][example.exposure_id] = example.features
        return found

    def _likeliest(self, exposure_id: int, features: Floats) -> list[str]:
        """By the scores that were published, if the model was trained then."""
        past = self._model.store.history.get(exposure_id)
        said = self._model.requests.get(exposure_id) or (past.classification if past else None)
        scores = (said and said.scores) or self._model.existing().classify(features).scores
        known = [gas for gas in self._model.gases if gas in scores]
        return sorted(known, key=lambda gas: -scores[gas])[:LIKELIEST]

    def _typical_trace(
        self, gas: str, project: Projection, centre: Floats, other_than: int | None
    ) -> Trace | None:
        """Of this gas's standards and answered requests, the nearest to `centre`, thinned."""
        traces, distances = self._model.store.traces, {}
        for number in traces.ids():
            example = self._model.existing().example_of(number)
            if example and example.gas == gas and number != other_than:
                distances[number] = np.hypot(*(project(example.features[None])[0] - centre))
        trace = traces.get(min(distances, key=distances.__getitem__)) if distances else None
        if trace is None:
            return None
        return Trace(trace.channels, trace.seconds[::2], trace.phases[::2], trace.values[::2])


def _point(point: Floats) -> Point:
    return round(float(point[0]), 3), round(float(point[1]), 3)
