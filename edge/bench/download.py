"""Fetches the UCI Gas Sensor Array Drift batches, and verifies them against known digests.

The digests cover each batch's values, not the zip file, so data set 270 and its twin
without concentrations (224) both pass, however they are packed.
"""

import hashlib
import http.client
import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from calibration.errors import InputError
from calibration.sources.uci import read_uci
from edge.errors import REFUSALS, RefusalError

URL = (
    "https://archive.ics.uci.edu/static/public/270/"
    "gas+sensor+array+drift+dataset+at+different+concentrations.zip"
)
TERMS = (
    "Gas Sensor Array Drift, by Vergara, Vembu, Ayhan, Ryan, Homer and Huerta (2012), from the UCI "
    "Machine Learning Repository. Its description limits it to research use."
)
MAX_BYTES = 64 << 20  # for the archive, and for each file in it
TIMEOUT_SECONDS = 30

# File -> its `fingerprint`.
BATCHES = {
    "batch1.dat": (445, "d83c8bffceac7236037a9b5cae4c50e1"),
    "batch2.dat": (1244, "43e1970490d6fddeaa147abc9a1d32d1"),
    "batch3.dat": (1586, "7e4859a5d3113ac9406905500eb4ea5e"),
    "batch4.dat": (161, "46fb01593a8d7fde2e598a435f601108"),
    "batch5.dat": (197, "09332598f048e409d3fc2efb4898a64c"),
    "batch6.dat": (2300, "a7b0ae915bc9d7ea84a006dc446b880f"),
    "batch7.dat": (3613, "e98896ba15a6ed0cbea9a68d5653efbf"),
    "batch8.dat": (294, "9819e85dc92f4ea7d007f31f890a5243"),
    "batch9.dat": (470, "a043cb280124c0e802f0f711e8e0826a"),
    "batch10.dat": (3600, "7b6f06e734f3fff81ba33c3b4521ed50"),
}


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "enose" / "uci-drift"


def fingerprint(path: Path) -> tuple[int, str]:
    """The number of rows, and a digest of their features in any order."""
    features = (read_uci(path).features + 0.0).astype("<f8")  # adding zero turns -0 into 0
    digest = hashlib.sha256(b"".join(sorted(row.tobytes() for row in features)))
    return len(features), digest.hexdigest()[:32]


def is_complete(folder: Path) -> bool:
    try:
        return all(fingerprint(folder / name) == known for name, known in BATCHES.items())
    except (OSError, InputError):
        return False


def fetch(source: str, folder: Path, report: Callable[[str], None]) -> None:
    """Unpack the zip at a URL or path into `folder`, which changes only if every batch is good."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".fetch-") as name:
        scratch, archive = Path(name), Path(source)
        if source.lower().startswith(("http://", "https://")):
            archive = scratch / "archive.zip"
            report(f"Downloading {source}")
            _download(source, archive, report)
        try:
            _unpack(archive, scratch)
            _verify(scratch)
        except REFUSALS as error:
            cause = str(error).replace(f"{scratch}{os.sep}", "")
            raise RefusalError(
                f"{source}: {cause}; get the zip of UCI data set 270 or 224"
            ) from None
        for batch in BATCHES:
            (scratch / batch).replace(folder / batch)


def _download(url: str, target: Path, report: Callable[[str], None]) -> None:
    with target.open("wb") as file:
        try:
            with _open(url) as response:
                while piece := response.read(2 << 20):
                    if file.tell() + len(piece) > MAX_BYTES:
                        raise OSError(f"it is over {MAX_BYTES >> 20} MB")
                    file.write(piece)
                    report(f"  {file.tell() / 1e6:.1f} MB")
        except (OSError, http.client.HTTPException) as error:
            raise OSError(
                f"cannot download {url} ({getattr(error, 'reason', error)}); "
                "get the zip some other way, and run `enose data fetch FILE.zip`"
            ) from error


def _open(url: str) -> http.client.HTTPResponse:
    try:
        response: http.client.HTTPResponse = urlopen(url, timeout=TIMEOUT_SECONDS)
    except ValueError as error:  # urlopen's error for a malformed URL
        raise OSError(error) from error
    return response


def _unpack(archive: Path, folder: Path) -> None:
    """Extract only the batch files, from any folder of the archive, ignoring its paths."""
    try:
        with zipfile.ZipFile(archive) as files:
            members = {PurePosixPath(member.filename).name: member for member in files.infolist()}
            for name in BATCHES:
                if name not in members:
                    raise RefusalError(f"it has no {name}")
                if members[name].file_size > MAX_BYTES:
                    raise RefusalError(f"its {name} is over {MAX_BYTES >> 20} MB")
                (folder / name).write_bytes(files.read(members[name]))
    # zipfile raises RuntimeError for encryption, and UnicodeDecodeError for a damaged name.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError) as error:
        raise RefusalError(f"it is not a whole zip file ({error})") from error


def _verify(folder: Path) -> None:
    for name, (known_rows, known_digest) in BATCHES.items():
        rows, digest = fingerprint(folder / name)
        if rows != known_rows:
            raise RefusalError(f"its {name} has {rows} rows, not {known_rows}")
        if digest != known_digest:
            raise RefusalError(f"its {name} does not hold the published values")
