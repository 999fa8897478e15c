"""The trainer of `criteria_judge`."""
