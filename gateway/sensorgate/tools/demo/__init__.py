"""`sensorgate demo`: a broker, simulated sensors and the real daemon, all on loopback."""
