"""From patients who are weighted as cases and controls to a Fit, for both estimators."""
