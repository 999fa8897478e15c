"""Data checks: Great Expectations suites, and the asset checks that show their results."""
