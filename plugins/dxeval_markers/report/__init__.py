"""The report's words and figures on markers."""
