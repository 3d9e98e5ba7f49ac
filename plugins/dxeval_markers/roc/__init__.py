"""What the estimators share: patients, summaries of a curve, resamples, limits, and the making of a fit."""
