"""Planning passes and running them. The only place that builds Dask graphs."""
