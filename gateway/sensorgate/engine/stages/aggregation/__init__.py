"""Runs the aggregators."""
