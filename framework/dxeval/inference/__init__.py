"""From a fit to tidy rows: intervals, comparisons and performance."""
