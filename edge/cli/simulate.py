"""`enose simulate`: a virtual board on a pseudo-terminal."""

import math
import re
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import click
import numpy as np

from calibration.sources.rows import Rows
from calibration.sources.scene import PARTS, Scene
from calibration.sources.synthetic import GASES, PPM_RANGE, SyntheticArray
from calibration.sources.uci import read_uci
from edge.bench import simulation
from edge.config import load_config
from edge.errors import RefusalError
from edge.terminal import plain
from firmware_bridge.board import VirtualBoard
from firmware_bridge.reader import SUFFIXES
from firmware_bridge.samples import MAX_CHANNELS, Block

BATCH = ".dat"


def _speed(_context: click.Context, _option: click.Parameter, text: str) -> float:
    if text.lower() == "max":
        return math.inf
    if re.fullmatch(r"\d*\.?\d+", text) and float(text) > 0:
        return float(text)
    raise click.BadParameter("give a number above 0, or max")


@click.command("simulate")
@click.argument("sources", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--link", required=True, type=click.Path(path_type=Path), help="The port's path.")
@click.option(
    "--speed", metavar="N|max", default="1", callback=_speed, help="Times real time.  [default: 1]"
)
@click.option(
    "--shuffle",
    metavar="SEED",
    type=click.IntRange(min=0),
    help="Shuffle the rows inside each batch, or the order of the recordings.",
)
@click.option("--text", is_flag=True, help="Print lines, not frames. Recordings always do.")
@click.option("--config", type=click.Path(path_type=Path), help="Its [wire] reads the recordings.")
@click.option("--exposures", type=click.IntRange(min=1), help="Synthetic: stop after this many.")
@click.option("--channels", type=click.IntRange(1, MAX_CHANNELS), default=16, help="Synthetic.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Which array, or scene.")
@click.option(
    "--scene",
    multiple=True,
    type=click.Choice(["all", *PARTS]),
    help="Play open air with this in it. May be repeated.",
)
@click.option("--days", type=click.FloatRange(0.01, 365), default=30.0, help="Of the scene.")
def command(
    sources: tuple[Path, ...],
    link: Path,
    speed: float,
    shuffle: int | None,
    text: bool,
    config: Path | None,
    exposures: int | None,
    channels: int,
    seed: int,
    scene: tuple[str, ...],
    days: float,
) -> None:
    """Be a board at LINK that plays UCI .dat files, recordings, or folders of either.

    With no SOURCES it plays a synthetic array that drifts. It waits for its reader, and ends when
    all has been read. A --scene begins with five short sniffs of each gas, to teach with.

    \b
    Examples:
      enose simulate --link /tmp/nose batch4.dat --speed max
      enose simulate --link /tmp/nose recordings/ --shuffle 1 --speed 50
      enose simulate --link /tmp/nose --speed 10
      enose simulate --link /tmp/nose --scene gusty --scene weather --speed 100
    """
    files = [file for source in sources for file in _files_in(source)]
    batches = [file for file in files if file.suffix.lower() == BATCH]
    random = None if shuffle is None else np.random.default_rng(shuffle)
    names: Iterable[str] = ()
    if scene and (files or exposures):
        raise RefusalError("--scene makes its own signal, so give no files and no --exposures")
    if scene:
        hello, blocks = simulation.play_scene(
            Scene(seed, days, PARTS if "all" in scene else scene), partial(click.echo, err=True)
        )
    elif not files:
        array = SyntheticArray(channels, seed=seed)
        hello, blocks = simulation.play_synthetic(array, islice(_random_samples(seed), exposures))
        names = (gas for gas, _ in _random_samples(seed))
    elif exposures:
        raise RefusalError("--exposures is for the synthetic array; files are played whole")
    elif batches == files:
        rows = _read_batches(batches, random)
        names = rows.gases.tolist()
        hello, blocks = simulation.play_rows(rows.features)
    elif batches:
        raise RefusalError("give either UCI .dat files or recordings, not both")
    else:
        files = [files[n] for n in random.permutation(len(files))] if random else files
        names, text = [str(file) for file in files], True
        hello, blocks = simulation.play_recordings(files, load_config(config).wire)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with VirtualBoard(link) as board:
        click.echo(
            f"Waiting on {link}, with {len(hello.channels)} channels at {hello.rate_hz:g} Hz.",
            err=True,
        )
        board.play(hello, _announced(blocks, names) if sys.stderr.isatty() else blocks, speed, text)
    click.echo("All was read.", err=True)


def _random_samples(seed: int) -> Iterator[tuple[str, float]]:
    random = np.random.default_rng(seed)
    while True:
        yield str(random.choice(GASES)), random.uniform(*PPM_RANGE)


def _files_in(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    files = [
        file
        for file in source.rglob("*")
        if file.suffix.lower() in (BATCH, *SUFFIXES)
        and not any(part.startswith((".", "~$")) for part in file.relative_to(source).parts)
    ]
    if not files:
        raise RefusalError(f"{source} holds no {BATCH} files or recordings ({', '.join(SUFFIXES)})")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _read_batches(paths: Sequence[Path], random: np.random.Generator | None) -> Rows:
    batches = [read_uci(path) for path in paths]
    for path, rows in zip(paths, batches, strict=True):
        if rows.features.shape[1] != batches[0].features.shape[1]:
            raise RefusalError(f"{path} does not have as many features as {paths[0]}")
    return Rows.join([b.take(random.permutation(len(b))) if random else b for b in batches])


def _announced(blocks: Iterator[Block], names: Iterable[str]) -> Iterator[Block]:
    """Tell a person what is being played, so that they can answer label requests."""
    for number, (name, block) in enumerate(zip(names, blocks, strict=False), 1):
        click.echo(plain(f"{number}: {name}"), err=True)
        yield block
    yield from blocks
