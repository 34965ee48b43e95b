"""The device: config, pipeline, store, MQTT, daemon, command line and dashboard."""
