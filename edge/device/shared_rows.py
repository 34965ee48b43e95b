"""Keeping a saved cache small, by leaving out the rows of features that the store has as facts.

A learner's state holds its examples and recent exposures, in arrays that only it understands. Any
row that equals the features of one of those is replaced by that one's key: the exposure id, or
-1 less the place in the calibration set. The facts are changed only together with a new cache.
"""

import zlib
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from calibration.errors import InputError
from calibration.learning.recognizer import Recognizer
from edge.store.records import Array, Cache, Measurement, ModelCopy, SharedRows

OWN = np.iinfo(np.int64).min  # in place of a key: the row is still in the cache


def without_facts(cache: Cache, recognizer: Recognizer, recent: bool = True) -> Cache:
    """`cache` is the recognizer's, as it is now. Without `recent`, only examples are left out."""
    unlabelled = recognizer.unlabelled() if recent else []
    keys = {each.features.tobytes(): each.exposure_id for each in unlabelled}
    for place, (number, features, _, _) in enumerate(recognizer.examples()):
        keys[features.tobytes()] = -1 - place if number is None else number
    state, shared = dict(cache.state), {}
    for name, array in cache.state.items():
        if array.shape[1:] == (recognizer.n_features,) and np.dtype(array.dtype) == np.float64:
            rows = np.frombuffer(array.data).reshape(array.shape)
            found = np.array([keys.get(row.tobytes(), OWN) for row in rows], np.int64)
            if (found != OWN).any():
                state[name] = Array.of(rows[found == OWN])
                shared[name] = SharedRows(Array.of(found), zlib.crc32(array.data))
    return replace(cache, state=state, shared=shared)


def whole_state(
    cache: Cache, copy: ModelCopy, recent: Mapping[int, Measurement]
) -> dict[str, np.ndarray]:
    """The state that `cache` was made from. Refuses if the facts no longer have its rows."""
    state = {name: array.to_numpy() for name, array in cache.state.items()}
    facts = {-1 - place: row.measurement for place, row in enumerate(copy.calibration)}
    facts |= recent
    facts |= {number: each.measurement for number, each in copy.labels.items() if each.measurement}
    for name, shared in cache.shared.items():
        own, keys = iter(state[name]), shared.keys.to_numpy().tolist()
        if any(key != OWN and key not in facts for key in keys):
            raise InputError("one of its exposures is no longer in the store")
        rows = bytearray().join(next(own) if k == OWN else facts[k].features.data for k in keys)
        if zlib.crc32(rows) != shared.checksum:
            raise InputError("one of its exposures differs from that in the store")
        state[name] = np.frombuffer(rows).reshape(len(keys), -1)
    return state
