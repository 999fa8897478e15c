"""The pipeline's assets as steps, each with its inputs, version and work. Nothing here imports Dagster."""
