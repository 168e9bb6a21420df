"""Pairs of rows: measured a tile at a time, so that no matrix is ever held."""
