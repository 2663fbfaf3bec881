# The measured boundary closes on φ as d grows: the x1 at which Bayes risk falls to 0.1, for the
# best possible rule and for two that know neither β nor the signal.
seed: 1
solve: {for: signal}
grid:
  d: [1e4, 1e6, 1e9, 1e15, 1e30, 1e100, 1e300]
  m: 1
  beta: [0.6, 0.7, 0.8]
  support: bernoulli
classifiers: [mixture, adaptive, likelihood_ratio]
