"""The numerics of the `mixture` rule; docs/mixture.md explains them.

| File | Holds |
|---|---|
| `prior` | The components (p, a) and their weights |
| `score`, `forms` | log L, from sums over the coordinates |
| `spline` | Those sums for all components at once, as one matrix product |
| `summary` | The sums of given coordinates, for the direct engine and `classify` |
| `sampler`, `population`, `quadrature` | Draws of the sums, at a cost that hardly grows with d |
"""
