"""What a plugin's part of the report is made of."""
