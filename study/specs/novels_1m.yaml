# The next token of 34 novels, split by book, in 1,000 steps. SwiGLU has three matrices where HyT's layer has two.
name: novels_1m
data: {source: novels/novels.jsonl.gz, columns: {group: book}, vocabulary: 4096, max_length: 64, test_fraction: 0.05}
task: {kind: next_token}
arms:
  ngrams:
    model: {kind: ngrams}
    tune: {model.order: [3, 5, 7], model.regularisation: [1, 3, 10, 30]}
  transformer: &transformer
    model: {kind: transformer, dim: 64, depth: 2, heads: 4, head_dim: 16, hidden: 168}
    train: &training {epochs: 1, min_steps: 1000, batch_size: 32, optimizer: adamw, schedule: linear, warmup: 0.05, clip: 1}
    tune: {train.lr: [0.005, 0.01, 0.02, 0.04], train.weight_decay: &decays [0.15, 0.3, 0.55]}
  lorentz:
    <<: *transformer
    model: {kind: lorentz, dim: 64, depth: 2, heads: 4, head_dim: 16, hidden: 168}
    curvatures: [0, 1]
  hyt:
    model: {dim: 64, depth: 2, heads: 4, head_dim: 16, hidden: 252, positions: learned, init_scale: 1}
    train: *training
    curvatures: [0, 1]
    tune: {model.norm: [none, layer], train.lr: [0.005, 0.01, 0.03], train.weight_decay: *decays}
train: {validation_fraction: 0.04}
tune_seeds: 2
token_counts: [1M]
seeds: 5
