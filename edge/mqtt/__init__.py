"""MQTT transport: the connection, its settings, the operators' client and its view of the fleet."""
