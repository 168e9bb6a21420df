"""Loops over plain arrays that NumPy cannot do well."""
