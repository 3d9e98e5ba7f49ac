"""The empirical ROC curve."""
