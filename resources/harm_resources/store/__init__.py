"""What a home holds: datasets, scores, and the database that is derived from them."""
