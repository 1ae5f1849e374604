"""The parts of the Sparkplug B decoder: its payloads, their metrics, and an edge node's session."""
