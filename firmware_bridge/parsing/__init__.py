"""From lines of text to samples, for the port and files alike. Start with `layout`."""
