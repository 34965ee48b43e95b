"""The ODAELM paper's experiments, with the look-ahead that its authors allowed themselves."""
