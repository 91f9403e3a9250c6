# The denoise comparison again, with each cell tuned over decay, learning rate and initial scale.
name: tuned-denoise
data: {source: tweetqa}
task: {kind: denoise}
tune:
  train.weight_decay: [0, 5e-4]
  train.lr: [1e-3, 3e-3]
  model.init_scale: [0.005, 0.05, 0.5]
curvatures: [0, 100]
token_counts: [10k, 20k, 40k, 80k]
seeds: 3
