"""The board's end of a pseudo-terminal, which loses nothing to a reader that is late or slow.

A serial library throws away what is waiting when it opens a port. In packet mode the kernel tells
this end of each such flush, which is how a new reader is noticed. The reader's end is held open
here too, to see whether anything in it is still unread.
"""

import fcntl
import os
import select
import struct
import termios
import time
import tty
from contextlib import suppress
from pathlib import Path

TIOCGEXCL = 0x80045440  # Linux: is the terminal in exclusive mode?
REFILL_SECONDS = 0.02


class Terminal:
    def __init__(self, link: Path) -> None:
        self._link = link
        self._master, self._slave = os.openpty()
        self._device = Path(os.ttyname(self._slave))
        try:
            tty.setraw(self._slave)
            os.set_blocking(self._master, False)
            fcntl.ioctl(self._master, termios.TIOCPKT, struct.pack("i", 1))
            self._make_link()
        except OSError:
            self.close()
            raise

    def _make_link(self) -> None:
        link = self._link
        if link.is_symlink() and link.readlink().parent == self._device.parent:
            link.unlink()  # left by a board that was killed
        if link.is_symlink() or link.exists():
            raise OSError(f"{link} exists and is not a virtual board; choose another path")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(self._device)

    def write(self, data: memoryview) -> int:
        """Write as much as fits now."""
        try:
            return os.write(self._master, data)
        except BlockingIOError:
            return 0

    def wait(self, seconds: float, *, for_room: bool = False) -> bool:
        """Wait, at most until there is room if so asked. True if a reader has opened the port."""
        writable = [self._master] if for_room else []
        news, room, _ = select.select([self._master], writable, [], seconds)
        if news:  # a status byte, or what the host wrote, which a virtual board ignores
            with suppress(BlockingIOError):
                return bool(os.read(self._master, 4096)[0] & termios.TIOCPKT_FLUSHREAD)
        if not room:
            self._release_abandoned_lock()
        return False

    def unread(self) -> bool:
        """Looks twice: just after a read, the kernel has yet to pass on what it held back."""
        if select.select([self._slave], [], [], 0)[0]:
            return True
        time.sleep(REFILL_SECONDS)
        return bool(select.select([self._slave], [], [], 0)[0])

    def _release_abandoned_lock(self) -> None:
        """A real port leaves exclusive mode when its reader is killed. This one must be told."""
        with suppress(OSError):
            if any(fcntl.ioctl(self._slave, TIOCGEXCL, bytes(4))):
                fcntl.flock(self._slave, fcntl.LOCK_EX | fcntl.LOCK_NB)  # fails while it lives
                fcntl.ioctl(self._slave, termios.TIOCNXCL)
                fcntl.flock(self._slave, fcntl.LOCK_UN)

    def close(self) -> None:
        if self._link.is_symlink() and self._link.readlink() == self._device:
            self._link.unlink()
        os.close(self._master)
        os.close(self._slave)
