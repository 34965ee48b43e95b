"""The live dashboard: an MQTT client on one side, and a web page on the other."""

PORT = 8377
