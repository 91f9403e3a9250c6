# BANKING77's 77 intents by examples for each class, on the official test set.
# The small transformers have 48 candidates a curve, the sceptic 15, the linear models 12, and the costly finetune 4.
name: labels
data: {source: banking77/train.csv, test_source: banking77/test.csv, columns: {label: category}, unit: examples_per_class}
task: {kind: classify}
arms:
  ngrams:
    model: {kind: ngrams}
    tune: {model.order: [1, 2], model.regularisation: [0.00001, 0.0001, 0.001, 0.01, 0.1, 1]}
  frozen:
    model: {kind: frozen}
    curvatures: [0, 1]
    tune: {model.regularisation: [0.00001, 0.00003, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3]}
  hyt:
    model: {dim: 32, heads: 4, head_dim: 8, hidden: 96, init_scale: 0.1}
    train: {epochs: 10, min_steps: 300, batch_size: 32, optimizer: adamw, schedule: linear, warmup: 0.1, clip: 1}
    curvatures: [0, 1]
    tune:
      model.positions: [sinusoidal, none]
      model.norm: [none, layer]
      train.lr: [0.01, 0.03, 0.1, 0.3]
      train.weight_decay: [0.1, 0.3, 1]
  transformer:
    model: {kind: transformer, dim: 32, depth: 1, heads: 4, head_dim: 8, hidden: 64}
    train: {epochs: 10, min_steps: 300, batch_size: 32}
    tune: {train.lr: [0.01, 0.03, 0.1, 0.3], train.weight_decay: [0.03, 0.1, 0.3, 1], model.init_scale: [0.1, 0.3, 1]}
  sceptic:
    model: {kind: custom, factory: "study.sceptic.labels:build", dim: 32}
    train: {epochs: 10, min_steps: 300, batch_size: 32, optimizer: adamw, schedule: linear, warmup: 0.1}
    curvatures: [0]
    tune: {train.lr: [0.01, 0.04, 0.16], train.weight_decay: [0.03, 0.1, 0.3, 1, 3]}
  finetune:
    model: {kind: finetune}
    train: {min_steps: 200}
    tune: {train.lr: [0.0001, 0.0002, 0.0004, 0.0008]}
tune_seeds: 2
tune_by: validation_accuracy
train_sizes: [2, 4, 10, 25]
seeds: 6
