# What correlation does to a study's size: the samples a group needed for 10% error, with the same
# 50 effects among 20,000 features. Run it with `sparsesim solve`, or with `run`.
study: two_sample
seed: 1
replicates: 400
solve: {for: n, target_risk: 0.1, low: 23, high: 200}
grid:
  d: 20000
  k: 50
  effect_size: 0.8
  correlation:
    - none
    - ar1(rho=0.9)
    - {name: block, size: 100, rho: 0.5}
    - {name: block, size: 1000, rho: 0.5}
classifiers: [empirical_bayes, hct, fdr]
