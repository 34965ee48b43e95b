"""What the device keeps on disk, and how it survives power cuts and damage."""
