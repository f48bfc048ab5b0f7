"""Importance scorers: from a round's active features and seed to real and shadow `Scores`."""
