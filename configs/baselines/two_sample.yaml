# A regression baseline: every rule, on each engine, with exact errors and with test points.
study: two_sample
replicates: 500
grid:
  - {d: [2e4, 1e12], n: 60, k: 50, effect_size: 1}
  - {d: 5000, n1: 15, n2: 45, k: 100, effect_size: 0.5, effects: normal}
  - d: 400
    n: 15
    k: 20
    effect_size: 1
    correlation: [ar1(rho=0.8), {name: block, size: 50, rho: 0.5}]
  - {d: 100, n: 10, k: 10, effect_size: 1, effects: positive, noise: exponential}
classifiers: [oracle, empirical_bayes, hct, fdr, top_k, soft, diagonal]
