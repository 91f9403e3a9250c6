# Control for masked.yaml: is the curved model only slower to train? Three times the epochs, at the rate that suited it on validation.
name: masked_longer
data: {source: boolq, vocabulary: 1024, max_length: 32, test_fraction: 0.05, resplit: true}
task: {kind: masked}
model: {dim: 32, heads: 4, head_dim: 8, hidden: 64, positions: learned}
train: {epochs: 30, batch_size: 32, optimizer: adamw, lr: 0.01, weight_decay: 0.1, schedule: linear, validation_fraction: 0.04}
tune:
  model.init_scale: [0.25, 1, 4]
tune_seeds: 1
curvatures: [0, 1]
token_counts: [50k, 100k, 200k, 400k]
seeds: 4
