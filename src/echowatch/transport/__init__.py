"""The MQTT session and the wire format."""
