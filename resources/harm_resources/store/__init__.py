"""The home: its journal, datasets, scores and labels."""
