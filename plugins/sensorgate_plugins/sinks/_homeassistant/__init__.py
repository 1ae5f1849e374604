"""The parts of the sink for Home Assistant's recorder."""
