"""`enose record`: save raw exposures to a known gas."""

import math
from contextlib import closing, suppress
from pathlib import Path

import click

from calibration.signals.exposure import Exposure, Onset
from edge.config import load_config
from edge.daemon.sources import open_source
from edge.device.sensing import Sensing
from edge.setup.capture import Recorder, folder_for, save
from edge.setup.recordings import remarks, why_unusable
from edge.terminal import echo_json, plain
from firmware_bridge.samples import Hello

PROMPTS = {
    "warming_up": "Warming up: keep the array in clean air.",
    "baseline": "Ready for a sample.",
    "purge": "Following the decay.",
}


@click.command("record")
@click.argument("gas")
@click.option(
    "--port", metavar="PATH", help="The board, as for `enose run`. Stop the daemon first."
)
@click.option("--baud", type=click.IntRange(min=1), help="Its speed.  [default: 115200]")
@click.option("--config", type=click.Path(path_type=Path), help="A TOML file, as for `enose run`.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="recordings",
    show_default=True,
    help="The folder that holds a folder for each gas.",
)
@click.option("--count", type=click.IntRange(min=1), help="Stop after saving this many.")
@click.option(
    "--ppm",
    type=click.FloatRange(1e-6, 1e6),
    help="The sample's concentration, kept in each file's name for `enose calibrate` to learn.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON line for each file.")
def command(
    gas: str,
    port: str | None,
    baud: int | None,
    config: Path | None,
    out: Path,
    count: int | None,
    ppm: float | None,
    as_json: bool,
) -> None:
    """Save each exposure as OUT/GAS/<n>.csv, for `enose calibrate`, until Ctrl-C.

    Present the sample for about the same time on each go, then give the array clean air. Files
    already there are kept. Blanks and broken exposures are not saved.

    \b
    Examples:
      enose record coffee --port /dev/ttyACM0 --count 3
      enose record ethanol --port /dev/ttyACM0 --ppm 100
      enose record "isopropyl alcohol" --config enose.toml --out recordings
    """
    if ppm is not None and math.isnan(ppm):
        raise click.BadParameter("it must be a number", param_hint="--ppm")
    settings = load_config(config, port=port, baud=baud)
    sensing = Sensing(settings.signal)
    recorder, state, saved = Recorder(sensing), "", 0
    with closing(open_source(settings)) as source, suppress(KeyboardInterrupt):
        folder = folder_for(out, gas)
        for event in recorder.listen(source, settings):
            if isinstance(event, Hello):
                _say(f"The board has {len(event.channels)} channels at {event.rate_hz:g} Hz.")
            elif isinstance(event, Onset):
                _say("Measuring a sample.")
            elif isinstance(event, Exposure) and (why := why_unusable(event)):
                _say(f"Not saved: {why}.")
            elif isinstance(event, Exposure):
                hello, block = recorder.cut(event)
                _show(save(folder, hello, block, ppm), hello, event, as_json)
                if (saved := saved + 1) == count:
                    return
            elif sensing.segmenter and sensing.segmenter.state != state:
                state = sensing.segmenter.state
                if state in PROMPTS:
                    _say(PROMPTS[state])


def _say(text: str) -> None:
    click.echo(text, err=True)


def _show(path: Path, hello: Hello, exposure: Exposure, as_json: bool) -> None:
    faults = {hello.channels[channel]: fault for channel, fault in exposure.faults.items()}
    if as_json:
        echo_json({"path": str(path), "flags": exposure.flags, "sensor_faults": faults})
    else:
        click.echo(plain(f"{path}{remarks(exposure.flags, faults)}"))
