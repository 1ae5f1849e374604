"""Shows cleaned sensors in Home Assistant, through MQTT discovery."""
