"""Reads users' files into rows. This module imports nothing, to keep start-up short."""
