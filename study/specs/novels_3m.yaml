# The next token of 34 novels, split by book, in 3,000 steps. Each curve has the settings that won at 1M tokens.
name: novels_3m
data: {source: novels/novels.jsonl.gz, columns: {group: book}, vocabulary: 4096, max_length: 64, test_fraction: 0.05}
task: {kind: next_token}
arms:
  ngrams:
    model: {kind: ngrams, order: 7, regularisation: 3}
  transformer:
    model: {kind: transformer, dim: 64, depth: 2, heads: 4, head_dim: 16, hidden: 168}
    train: &training {epochs: 1, min_steps: 3000, batch_size: 32, optimizer: adamw, schedule: linear, warmup: 0.05, clip: 1, lr: 0.01, weight_decay: 0.3}
  lorentz:
    model: {kind: lorentz, dim: 64, depth: 2, heads: 4, head_dim: 16, hidden: 168}
    train: *training
    curvatures: [0, 1]
  hyt:
    model: &hyt {dim: 64, depth: 2, heads: 4, head_dim: 16, hidden: 252, positions: learned, init_scale: 1, norm: none}
    train: {<<: *training, weight_decay: 0.15}
    curvatures: [0]
  curved_hyt:
    model: {<<: *hyt, norm: layer}
    train: {<<: *training, lr: 0.005, weight_decay: 0.55}
    curvatures: [1]
train: {validate: true, validation_fraction: 0.04}
token_counts: [3M]
seeds: 5
