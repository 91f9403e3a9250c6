# How many labels for each class does each method need? Run it from the repository's root, with BANKING77 in $HYT_DATA_DIR.
name: tfidf-against-hyt
data:
  source: banking77/train.csv
  test_source: banking77/test.csv
  columns: {label: category}
  unit: examples_per_class
train_sizes: [2, 4, 8, 16]
seeds: 3
arms:
  tfidf:
    model: {kind: function, function: "examples.own_training.tfidf:train"}
    tune: {model.options.C: [10, 100, 1000]}
  hyt:
    model: {dim: 32, heads: 4, head_dim: 8, hidden: 64}
    train: {epochs: 10, batch_size: 32, optimizer: adamw, weight_decay: 0.1, schedule: linear}
    curvatures: [0, 1]
    tune: {train.lr: [0.03, 0.1, 0.3]}
