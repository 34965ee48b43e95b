"""The public MQTT contract: topics, messages, commands and Home Assistant discovery."""
