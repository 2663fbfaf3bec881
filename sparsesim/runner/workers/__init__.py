"""Where blocks run: this machine, a Dask cluster or a Slurm array."""
