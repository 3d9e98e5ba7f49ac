"""What the report says about the mixed models."""
