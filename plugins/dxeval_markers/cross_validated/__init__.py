"""Logistic models, judged on patients who were held out of their fit."""
