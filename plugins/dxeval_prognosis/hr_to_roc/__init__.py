"""Accuracy from a hazard ratio: a paper's, or that of a Cox model."""
