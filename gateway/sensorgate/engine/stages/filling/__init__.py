"""Gives each cell without a good reading an estimate, a held value or nothing."""
