"""The wire: frames, text lines, the serial link and a virtual board."""
