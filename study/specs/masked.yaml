# Masked language modelling on BoolQ's passages. It is learned far better with learned positions.
name: masked
data: {source: boolq, vocabulary: 1024, max_length: 32, test_fraction: 0.05, resplit: true}
task: {kind: masked}
model: {dim: 32, heads: 4, head_dim: 8, hidden: 64, positions: learned}
train: {epochs: 10, batch_size: 32, optimizer: adamw, weight_decay: 0.1, schedule: linear, validation_fraction: 0.04}
tune:
  train.lr: [0.003, 0.01, 0.03]
  model.init_scale: [0.06, 0.25, 1, 4]
tune_seeds: 1
curvatures: [0, 0.1, 1]
token_counts: [50k, 100k, 200k, 400k]
seeds: 6
