"""Convolution and cross-correlation in one dimension."""
