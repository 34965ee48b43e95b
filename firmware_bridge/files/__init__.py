"""What files need beyond their lines. `firmware_bridge.reader` is the way in."""
