"""Find out which harmfulness judge to trust."""
