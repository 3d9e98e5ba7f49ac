"""From a table to a trial's columns, and what may be wrong with them."""
