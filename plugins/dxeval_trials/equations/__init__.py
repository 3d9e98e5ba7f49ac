"""Estimating equations, and how they are stacked, solved and turned into a Fit."""
