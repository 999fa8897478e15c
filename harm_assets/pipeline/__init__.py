"""What each asset does, as plain functions of a Project. Nothing here imports Dagster."""
