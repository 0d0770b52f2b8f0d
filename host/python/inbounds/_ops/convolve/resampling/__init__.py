"""Resampling by a ratio of whole numbers."""
