"""Backups of a state folder, and its history as a table."""

import csv
from pathlib import Path

from edge.device.durable_model import DurableModel
from edge.errors import RefusalError
from edge.store.database import DamageError
from edge.store.folder import owning, viewing
from edge.store.records import Ledger
from edge.store.store import reading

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
    with viewing(state_dir) as store, path.open("w", encoding="utf-8-sig", newline="") as file:
        table, labels, count = csv.writer(file), dict(store.labels.after()), 0
        table.writerow([*RESULT_COLUMNS, "flags", *LABEL_COLUMNS])
        for exposure_id, past in store.history.after():
            result, label = past.classification, labels.get(exposure_id)
            row = [getattr(result, name) for name in RESULT_COLUMNS]
            row += [" ".join(result.flags)]
            row += [getattr(label, name, None) for name in LABEL_COLUMNS.values()]
            table.writerow(map(_cell, row))
            count += 1
        return count


def restore(path: Path, state_dir: Path, replace: bool) -> Ledger:
    """Make a backup the folder's state. Unsent results are the folder's own, not the backup's."""
    with reading(path) as backup:
        try:
            backup.verify()
        except DamageError as damage:
            raise RefusalError(f"{path} is not a whole enose backup ({damage})") from damage
        with owning(state_dir) as store:
            old = store.ledger
            if DurableModel(store).gases and not replace:
                raise RefusalError(
                    f"{state_dir} has a model already; pass --replace to replace it, "
                    "which keeps the present state there as a backup"
                )
            if old.rig:
                store.save_as(state_dir / f"replaced-{old.commits}.db")
            store.take_model(backup)
            for ours, theirs in zip(store.record_tables, backup.record_tables, strict=True):
                if ours is not store.outbox.table:
                    ours.delete()
                    ours.copy_from(theirs)
            ledger = store.ledger
            ledger.commits, ledger.edits = old.commits, max(old.edits, ledger.edits) + 1
            ledger.announced = None
            store.skip_ids(old.next_exposure_id)
            store.commit()
            store.ensure_saved()
            return ledger


def _cell(value: object) -> object:
    """A spreadsheet takes text that starts with one of these signs for a formula."""
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value
