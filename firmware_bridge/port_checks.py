"""Two faults that come from the kind of serial port, read from /sys and /run."""

from pathlib import Path

BOOTLOADER_BAUD = 1200
# Adafruit, SparkFun, Raspberry Pi, Seeed and Espressif, whose boards have USB in the main chip.
NATIVE_USB_VENDORS = {0x239A, 0x1B4F, 0x2E8A, 0x2886, 0x303A}
ARDUINO_VENDORS = {0x2341, 0x2A03}
ARDUINO_NATIVE_USB = 0x8000  # this bit of the product id, as in the Leonardo's 0x8036


def safe_baud(port: str, baud: int, root: Path = Path("/")) -> int:
    """The rate to open the port at.

    A native-USB board such as the Leonardo ignores the rate, except that closing its port at 1200
    baud stops its sketch and starts its bootloader.
    """
    if baud != BOOTLOADER_BAUD:
        return baud
    usb = (root / "sys/class/tty" / Path(port).resolve().name / "device").resolve().parent
    try:
        vendor, product = (int((usb / name).read_text(), 16) for name in ("idVendor", "idProduct"))
    except OSError:
        return baud
    arduino = vendor in ARDUINO_VENDORS and product & ARDUINO_NATIVE_USB
    return 115200 if arduino or vendor in NATIVE_USB_VENDORS else baud


def console_problem(port: str, root: Path = Path("/")) -> str | None:
    """A login prompt takes the board's bytes, and the kernel's messages go to the board."""
    name, active = Path(port).resolve().name, root / "sys/class/tty/console/active"
    getty = f"serial-getty@{name}.service"
    if active.exists() and name in active.read_text().split():
        return (
            f"{port} is the system's serial console; turn that off in `sudo raspi-config` "
            "(Interface Options, Serial Port), or take its console= out of cmdline.txt, and reboot"
        )
    if (root / f"run/systemd/units/invocation:{getty}").is_symlink():
        return f"{port} has a login prompt on it; run `sudo systemctl mask --now {getty}`"
    return None
