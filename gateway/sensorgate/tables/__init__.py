"""Reads tables as spreadsheets and loggers save them."""
