"""Where labelled rows and simulated signals come from."""
