"""Comparisons of the arms as they were randomised: intention to treat, and per protocol."""
