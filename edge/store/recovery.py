"""Making a sound store out of a damaged one and the last good copy."""

import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from edge.store.database import DamageError, sync
from edge.store.reading import reading
from edge.store.store import Store
from edge.store.tally import Tally


def recover(path: Path, good_copy: Path, tally: Tally, cause: str) -> str:
    """Set the store aside, put the best that is left in its place, and say what is missing."""
    with Store.in_memory() as fresh:
        source = _salvage(fresh, path, good_copy)
        if source is None:
            raise DamageError(
                f"{path} is damaged ({cause}), and there is no good copy. It has not been touched. "
                f"Move {path.parent} away, then use `enose import` with a backup, or calibrate"
            )
        missing = _what_is_missing(fresh, tally)
        fresh.resume_after(tally.commits, tally.exposures, tally.next_exposure_id)
        fresh.commit()
        aside = _set_aside(path)
        fresh.save_as(path)
    return (
        f"the store was damaged ({cause}) and is set aside in {aside.name}. Going on from "
        f"{source}: {missing}, and history, unsent results and checkpoints may have gaps"
    )


def _salvage(fresh: Store, path: Path, good_copy: Path) -> str | None:
    """Take a whole model and every whole record. Says where the model came from."""
    if _take_model(fresh, path):
        source = "what was whole in it"
    elif _take_model(fresh, good_copy):
        source = "the last good copy"
    else:
        return None
    for origin in (good_copy, path):
        with suppress(DamageError, FileNotFoundError), reading(origin) as old:
            for ours, theirs in zip(fresh.record_tables, old.record_tables, strict=True):
                ours.copy_from(theirs, salvage=True)
    fresh.commit()
    return source


def _what_is_missing(fresh: Store, tally: Tally) -> str:
    if not tally.commits:
        return f"the model lacks whatever followed exposure {fresh.next_exposure_id - 1}"
    edits = max(0, tally.revision - fresh.ledger.model.revision)
    exposures = max(0, tally.exposures - fresh.ledger.progress.exposures)
    return (
        f"the model lacks the last {edits} labels or other edits and the last {exposures} exposures"
    )


def _take_model(fresh: Store, path: Path) -> bool:
    try:
        with reading(path) as old:
            old.read_ledger()
            fresh.take_model(old)
    except (DamageError, FileNotFoundError):
        return False
    return True


def _set_aside(path: Path) -> Path:
    """Copy the store and its log before anything is removed, so that a crash loses neither."""
    prefix = time.strftime("damaged-%Y%m%d-%H%M%S-", time.gmtime())
    aside = Path(tempfile.mkdtemp(prefix=prefix, dir=path.parent))
    logs = list(path.parent.glob(f"{path.name}-*"))
    for file in filter(Path.exists, (path, *logs)):
        sync(Path(shutil.copy2(file, aside)))
    sync(aside)
    for file in logs:
        file.unlink()
    return aside
