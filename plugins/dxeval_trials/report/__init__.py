"""What the report says of a trial, whichever estimators were run."""
