"""From an extraction sheet to each study's name and counts."""
