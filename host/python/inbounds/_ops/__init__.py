"""A module for each operation: its declaration, and its public functions."""
