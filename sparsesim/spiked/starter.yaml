# Run with `sparsesim run FILE`; `sparsesim list` shows every key and classifier.
study: spiked
seed: 1
replicates: 2000         # each is one training set and one test point of each class
# half_width: 0.01       # stop a row once its 95% intervals are this narrow
# prior: 0.5             # the weight of class 1 in the Bayes risk
# compare_with: gqda     # each classifier's risk less this one's, with an interval

grid:                    # each key takes a value, a list or a range; the grid is their product
  d: [32, 128, 512, 2048, 1e4, 1e6]      # up to 1e12 with Gaussian noise
  n1: 10                 # training samples of class 1
  n2: 15                 # and of class 2
  spike_power: 1         # each class has variance d^spike_power along its spike
  bulk_ratio: 1.5        # class 2's variance in the other directions; class 1's is 1
  shift: 0               # class 2's mean on the last ⌈d^shift_power⌉ coordinates
  shift_power: 0.5
  spike_angle: 0         # degrees between the spikes; t_gqda assumes 0
  noise: gaussian        # other laws draw every coordinate, at a cost that grows with d

classifiers:
  - dbda
  - gqda
  - t_gqda
  - {name: t_gqda, direction: own, label: t_gqda_own}
