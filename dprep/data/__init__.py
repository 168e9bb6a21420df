"""Data in memory: blocks of columns, their types, and their groups."""
