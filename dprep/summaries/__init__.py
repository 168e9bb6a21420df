"""Mergeable summaries: all that steps ever learn from data."""
