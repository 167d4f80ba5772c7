"""Intervals, tests and mixed models."""
