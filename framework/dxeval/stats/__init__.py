"""Numerical steps that several methods share."""
