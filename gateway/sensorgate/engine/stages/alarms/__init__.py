"""Alarms. `tracking` has the rules, and `stages` says which readings they are given."""
