"""Metrics that need a model: guards, rubric judges, classifiers and embeddings."""
