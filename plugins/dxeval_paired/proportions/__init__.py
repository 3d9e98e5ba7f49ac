"""Fully verified binary tests, and agreement where there is no reference standard."""
