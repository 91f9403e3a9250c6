# The protocol of the HyT paper's Figure 2, with its learning rate and weight decay tuned.
name: tweetqa
data: {source: tweetqa}
task: {kind: answer}
tune:
  train.lr: [1e-4, 3e-4, 1e-3, 3e-3]
  train.weight_decay: [1e-4, 5e-4, 2e-3, 1e-2]
tune_seeds: 1
curvatures: [0, 1, 10]
token_counts: [20k, 50k, 130k, 320k]
seeds: 5
