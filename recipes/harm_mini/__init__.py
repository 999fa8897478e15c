"""The recipe of `harm_mini` and `refusal_mini`. docs/harm-mini.md says how to run it."""
