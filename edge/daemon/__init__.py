"""The daemon's loop and what only it uses: sources, the uplink, status and systemd."""
