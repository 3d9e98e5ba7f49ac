"""Accuracy by inverse probability of censoring weights."""
