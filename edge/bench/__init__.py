"""Trying the device without hardware: replay, reports, simulated boards and the demo."""
