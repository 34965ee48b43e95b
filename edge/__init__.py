"""The device: config, pipeline, store, MQTT, daemon, command line and dashboard."""

__version__ = "0.1.0"
