# Control for banking77.yaml: layer norm in every model, and four times the width.
name: banking77_wide
data: {source: banking77/train.csv, test_source: banking77/test.csv, columns: {label: category}}
task: {kind: classify}
model: {dim: 128, heads: 4, head_dim: 8, hidden: 64, norm: layer}
train: {epochs: 10, batch_size: 32, optimizer: adamw, schedule: linear}
tune:
  train.lr: [0.003, 0.01, 0.03, 0.1]
  train.weight_decay: [0.1, 1]
tune_seeds: 2
curvatures: [0, 0.1, 1]
token_counts: [8k, 20k, 50k, 125k]
seeds: 6
