"""The effect under full compliance, by a structural nested mean model."""
