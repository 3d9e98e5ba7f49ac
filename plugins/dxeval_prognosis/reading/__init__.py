"""From a table to the designs' numbers."""
