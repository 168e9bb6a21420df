VERSION = "0.1.0"


def installed() -> dict[str, str | None]:
    """The versions that all processes of a run must share, since they pass pickles and kernels."""
    import sys
    from importlib.metadata import distributions

    found: dict[str, str | None] = {"dprep": VERSION, "Python": "{}.{}".format(*sys.version_info)}
    for name in ("dask", "distributed", "numba", "numpy", "pyarrow"):
        found[name] = next((each.version for each in distributions(name=name)), None)
    return found
