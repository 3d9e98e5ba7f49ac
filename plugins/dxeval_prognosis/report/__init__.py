"""What the report says of a cohort or a scenario, and the figures that the methods share."""
