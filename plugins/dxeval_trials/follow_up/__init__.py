"""Patients whose outcome was not seen: those censored, and those whom a discordant trial did not follow."""
