"""Benchmarks, by family. Peers write Snappy, as dprep does, and keep the row order."""

FLOATS = [f"x{j}" for j in range(12)]
X = {"match": "x*"}
