"""Accuracy corrected for verification, and the global test of likelihood ratios."""
