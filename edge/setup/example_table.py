"""A model's examples as a feature table, from which a model for the same board can be calibrated.

A feature's column is named `<feature set>:<feature>`, as in `transients:MQ2_ratio`, which gives
the set and the channels. The `rig` column holds what else the model knows about its board.
The recent unlabelled exposures, which a learner also draws on, go in a second table beside it.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from calibration.signals import feature_sets
from edge.device.labels import Labels
from edge.device.rig import Rig
from edge.errors import RefusalError
from edge.setup.spreadsheets import unescaped
from edge.store.records import Array, Measurement
from edge.store.store import Store
from firmware_bridge.reader import FeatureTable, read_table

RIG, EXPOSURE_ID, GUESS = "rig", "exposure_id", "guess"
_PLACEHOLDER = "\0"  # in no channel's name


class _Board(msgspec.Struct, omit_defaults=True):
    units: str = ""
    rate_hz: float | None = None
    whole_seconds: float | None = None


def example_rows(store: Store) -> Iterator[Sequence[object]]:
    """A header, the calibration set, and then each label in force that is still an example."""
    info = store.ledger.model.info
    if info is None:
        raise RefusalError("there is no model, so there are no examples to export")
    rig = Rig.of_record(info.rig)
    names = _column_names(rig) or rig.columns or [f"f{k + 1}" for k in range(info.n_features)]
    board = msgspec.json.encode(_Board(rig.units, rig.rate_hz, rig.whole_seconds)).decode()

    def row(gas: object, ppm: object, number: int | None, measured: Measurement) -> list[object]:
        return [gas, ppm, number, measured.time, board, *measured.features.to_numpy().tolist()]

    yield ["gas", "ppm", EXPOSURE_ID, "time", RIG, *names]
    for _, each in store.calibration.after():
        yield row(each.gas, each.ppm, None, each.measurement)
    for number, label in Labels(store).all().items():
        if label.measurement:
            yield row(label.event.gas, label.event.ppm, number, label.measurement)


def unlabelled_path(examples: Path) -> Path:
    return examples.with_suffix(".unlabelled.csv")


def unlabelled_rows(store: Store) -> Iterator[Sequence[object]]:
    """A header, and the recent exposures that have no label, oldest first."""
    info, labelled = store.ledger.model.info, set(store.labels.ids())
    assert info  # `example_rows` refuses a store without it
    yield [EXPOSURE_ID, GUESS, *_column_names(Rig.of_record(info.rig))]
    for number, measured in store.recent.after():
        if number not in labelled:
            # The prefix keeps a guess such as 7 or an empty one from reading as a number.
            yield [number, f"?{measured.guess or ''}", *measured.features.to_numpy().tolist()]


def unlabelled_beside(examples: Path, columns: Sequence[str]) -> list[Measurement]:
    if not (path := unlabelled_path(examples)).exists():
        return []
    table = read_table(path, features=columns, labelled=False)
    if tuple(name.casefold() for name in table.names) != tuple(columns) or GUESS not in table.texts:
        raise RefusalError(f"{path} does not go with {examples}; export both again, or remove it")
    return [
        Measurement(Array.of(features), guess=unescaped(guess).removeprefix("?") or None)
        for features, guess in zip(table.features, table.texts[GUESS], strict=True)
    ]


def rig_of(table: FeatureTable) -> Rig | None:
    """The rig that an exported table came from, or None for any other table."""
    tags = {name.partition(":")[0] for name in table.names if ":" in name}
    if not (known := sorted(tags & feature_sets.FEATURE_SETS.keys())):
        return None
    feature_set = feature_sets.named(known[0])
    first = f"{feature_set.name}:{feature_set.layout([_PLACEHOLDER])[0].name}"
    before, _, after = first.partition(_PLACEHOLDER)
    channels = tuple(
        name.removeprefix(before).removesuffix(after)
        for name in table.names
        if name.startswith(before) and name.endswith(after)
    )
    try:
        boards = [msgspec.json.decode(c, type=_Board) for c in set(table.texts.get(RIG, ["{}"]))]
    except msgspec.DecodeError as error:
        raise RefusalError(f"{table.path}: the {RIG} column was changed ({error})") from None
    rig = Rig(channels, feature_set=feature_set.name, **msgspec.structs.asdict(boards[0]))
    if len({(board.units, bool(board.whole_seconds)) for board in boards}) > 1:
        raise RefusalError(f"{table.path}: its rows are from different rigs")
    if _column_names(rig) != list(table.names):
        raise RefusalError(
            f"{table.path}: its columns are not all the {feature_set.name} features of each "
            "sensor, in order; export it again, and change only its rows"
        )
    return rig


def field_rows(table: FeatureTable) -> list[int]:
    """The rows that were labels, and not part of the calibration set."""
    return [at for at, cell in enumerate(table.texts.get(EXPOSURE_ID, ())) if cell]


def check_rig(table: FeatureTable, rig: Rig) -> None:
    """Refuse a table that was exported from a rig whose features are not this one's."""
    if (exported := rig_of(table)) and not rig.same_features(exported):
        raise RefusalError(f"{table.path} was exported from another rig than the model's")


def _column_names(rig: Rig) -> list[str]:
    return [f"{rig.feature_set}:{feature.name}" for feature in rig.layout()]
