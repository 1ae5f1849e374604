"""The parts of the InfluxDB sink."""
