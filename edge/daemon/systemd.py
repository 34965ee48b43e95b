"""Telling systemd that the daemon is ready, and still making progress: see sd_notify(3)."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            address = f"\0{address[1:]}" if address.startswith("@") else address
            systemd.sendto(state.encode(), socket.MSG_DONTWAIT, address)
