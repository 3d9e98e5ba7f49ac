"""Agreement between tests, where there is no reference standard."""
