"""Setting a nose up: checking a board, capturing exposures, calibrating, backing up."""
