# Control for banking77.yaml: layer norm in every model, and each seed tunes for itself, so that no one pilot's luck decides.
name: banking77_norm
data: {source: banking77/train.csv, test_source: banking77/test.csv, columns: {label: category}}
task: {kind: classify}
model: {dim: 32, heads: 4, head_dim: 8, hidden: 64, norm: layer}
train: {epochs: 10, batch_size: 32, optimizer: adamw, schedule: linear}
tune:
  train.lr: [0.01, 0.03, 0.1]
  train.weight_decay: [0.1, 1]
curvatures: [0, 0.1, 1]
token_counts: [8k, 20k, 50k, 125k]
seeds: 4
