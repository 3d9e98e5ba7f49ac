"""The accuracy that proportional hazards imply, for scenarios and for `hr_to_roc`."""
