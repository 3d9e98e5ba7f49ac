"""Patients whose outcome was not seen: those censored, left out, or not followed up."""
