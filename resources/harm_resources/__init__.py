"""Storage, row types and model backends. Only `dagster_resources` imports Dagster."""
