"""Measuring a model: its safety, and what alignment cost."""
