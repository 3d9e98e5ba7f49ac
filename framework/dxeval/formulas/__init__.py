"""The two small languages of a spec: expressions and model formulas."""
