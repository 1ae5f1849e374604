"""Calibration and conversion of units."""
