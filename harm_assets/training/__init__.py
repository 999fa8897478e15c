"""Training judges and aligning models."""
