"""The numerics of the `mixture` rule; docs/mixture.md explains them.

| File | Holds |
|---|---|
| `prior` | The components (p, a) and their weights |
| `score` | log L, from sums over the coordinates |
| `spline` | Those sums for all components at once, as one matrix product |
| `population`, `sampler` | Draws of the sums, at a cost that hardly grows with d |
"""
