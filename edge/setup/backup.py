"""Backups of a state folder, and its history and examples as tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from edge.device.labels import Author, Labels
from edge.errors import RefusalError
from edge.protocol.messages import LabelEvent
from edge.setup.example_table import example_rows, unlabelled_path, unlabelled_rows
from edge.setup.spreadsheets import write_table
from edge.store.database import DamageError
from edge.store.folder import owning, viewing
from edge.store.reading import reading
from edge.store.records import Ledger
from edge.store.store import Store

RESULT_COLUMNS = (
    "exposure_id",
    "time",
    "sample_id",
    "outcome",
    "gas",
    "best_guess",
    "confidence",
    "ppm",
    "temperature",
    "humidity",
)
LABEL_COLUMNS = {"label": "gas", "label_ppm": "ppm", "label_by": "by", "label_time": "time"}


def export_backup(state_dir: Path, path: Path) -> Ledger:
    """Copy the store as it is at one moment. The daemon may be running."""
    with viewing(state_dir) as store:
        store.save_as(path)
        return store.ledger


def export_history(state_dir: Path, path: Path) -> int:
    """Write every kept result with its label, oldest first, and return how many there are."""
    with viewing(state_dir) as store:
        return write_table(path, _history_rows(store))


def export_examples(state_dir: Path, path: Path) -> int:
    """Write the model's examples as a feature table, and return how many there are."""
    with viewing(state_dir) as store:
        count, beside = write_table(path, example_rows(store)), unlabelled_path(path)
        info = store.ledger.model.info
        if not (info and info.rig.channels and write_table(beside, unlabelled_rows(store))):
            beside.unlink(missing_ok=True)
        return count


def _history_rows(store: Store) -> Iterator[Sequence[object]]:
    yield [*RESULT_COLUMNS, "flags", *LABEL_COLUMNS, "label_audit"]
    for _, past in store.history.after():
        result, entry = past.classification, store.history_entry(past.classification)
        row = [getattr(result, name) for name in RESULT_COLUMNS]
        row += [" ".join(result.flags)]
        row += [getattr(entry.label, name, None) for name in LABEL_COLUMNS.values()]
        yield [*row, " | ".join(map(_describe, entry.audit))]


@contextmanager
def opened_backup(path: Path) -> Iterator[Store]:
    with reading(path) as backup:
        try:
            backup.verify()
        except DamageError as damage:
            raise RefusalError(f"{path} is not a whole enose backup ({damage})") from damage
        yield backup


def restore(path: Path, state_dir: Path, replace: bool) -> Ledger:
    """Make a backup the folder's state. Unsent results are the folder's own, not the backup's."""
    with opened_backup(path) as backup, owning(state_dir) as store:
        info = store.ledger.model.info
        if info and (info.calibration_rows or info.label_rows) and not replace:
            raise RefusalError(
                f"{state_dir} has a model already; pass --replace to replace it, "
                "which keeps the present state there as a backup"
            )
        if info:
            store.save_as(state_dir / f"replaced-{store.ledger.progress.commits}.db")
        labels = Labels(store)
        before = labels.all()
        store.take_backup(backup)
        store.commit()
        if info:  # so it may have subscribers, who know its old labels
            labels.announce_changes(before, labels.all(), Author("import"))
            store.commit()
        store.ensure_saved()
        return store.ledger


def _describe(event: LabelEvent) -> str:
    return f"{event.time:%Y-%m-%d %H:%M:%S} {event.by} {event.cause}: {event.gas or 'no label'}"
