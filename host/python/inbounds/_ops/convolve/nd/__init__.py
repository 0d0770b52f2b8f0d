"""Filtering along several axes."""
