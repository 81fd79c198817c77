"""Class models, calibration and explanation."""
