"""Propose the keys that make rows dependent, rank them, and change nothing."""
