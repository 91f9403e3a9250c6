# Does curvature save data on a tree, against a flat table with a term for each node? The budget is the study's.
name: rivals-tree
data: {source: "synthetic:tree", resplit: true}
task: {kind: distance}
train: {steps: 1200, batch_size: 256, weight_decay: 0, schedule: linear}
arms:
  table_with_term:
    model: {kind: embedding, node_bias: true}
    tune: {train.lr: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3], model.init_scale: [0.0002, 0.002, 0.02, 0.2, 1]}
  hyt: {model: {kind: hyt}}
vary: {model.dim: [6, 32]}
tune:
  train.lr: [0.003, 0.01, 0.03, 0.1, 0.3]
  model.init_scale: [0.002, 0.02, 0.2, 1]
tune_seeds: 1
curvatures: [0, 10]
token_counts: [1250, 2500, 5000, 10000]
seeds: 5
