"""Dagster assets, sensors and schedules. Each is a few lines around a function in `pipeline`."""
