# Causal language modelling on BoolQ's passages.
name: next_token
data: {source: boolq, vocabulary: 1024, max_length: 32, test_fraction: 0.05, resplit: true}
task: {kind: next_token}
model: {heads: 4, head_dim: 8, hidden: 64, init_scale: 0.25}
train: {epochs: 4, batch_size: 32, optimizer: adamw, schedule: linear, validation_fraction: 0.04}
vary: {model.dim: [8, 32]}
tune:
  train.lr: [0.003, 0.01, 0.03, 0.1]
  train.weight_decay: [0, 0.2, 1]
tune_seeds: 1
curvatures: [0, 0.1, 1]
token_counts: [12k, 30k, 80k, 200k]
seeds: 5
