# The negative control: distances of 121 points in a square.
name: plane
data: {source: "synthetic:plane", resplit: true}
task: {kind: distance}
model: {dim: 6}
train: {steps: 1200, batch_size: 256, weight_decay: 0, schedule: linear}
tune:
  train.lr: [0.003, 0.01, 0.03, 0.1, 0.3]
  model.init_scale: [0.002, 0.02, 0.2, 1]
tune_seeds: 2
curvatures: [0, 10]
token_counts: [1250, 2500, 5000, 10000]
seeds: 10
