# Run with `sparsesim run FILE`; `sparsesim list` shows every key and classifier.
study: sparse
seed: 1
replicates: 2000         # per row and per hypothesis
# half_width: 0.01       # stop a row once its 95% intervals are this narrow
# prior: 0.5             # the weight of H0 in the Bayes risk
# engine: auto           # or direct, reduced
# compare_with: selection    # each classifier's risk less this one's, with an interval

grid:                    # each key takes a value, a list or a range; the grid is their product
  d: [1e4, 1e100]        # the dimension, up to 1e300
  m: 1                   # training samples; or gamma, for m = d^γ
  beta: [0.6, 0.85]      # d^(1−β) coordinates carry signal; or give k
  x1: {from: 0.2, to: 1.6, step: 0.1}    # or x, x_star, effect_size, r_d, boundary_ratio
  noise: gaussian        # or laplace, exponential, {name: gamma, shape: 4}, …
  sigma_known: true

classifiers:
  - max_ratio
  - {name: count_ratio, levels: 8, H: 2}
  - selection
  # - mixture            # needs neither the sparsity nor the signal; for Gaussian noise
  # - hct                # higher criticism thresholding
  # - {name: "my_rule:weights", input: z_scores}    # your own, from my_rule.py beside this file
