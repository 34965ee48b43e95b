"""From raw samples to exposures and their features."""
