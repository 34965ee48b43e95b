"""The live dashboard: a web server that is also an MQTT client."""

PORT = 8377
