"""Metrics: a batch of rows in; a score, or a reason for having none, out."""
