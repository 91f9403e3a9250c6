# The same on WordNet's mammals. First: python examples/wordnet_edges.py wordnet/mammals.tsv --under mammal
name: rivals-wordnet
data: {source: wordnet/mammals.tsv, resplit: true}
task: {kind: distance}
train: {steps: 1500, batch_size: 1024, weight_decay: 0, schedule: linear}
arms:
  table_with_term:
    model: {kind: embedding, node_bias: true}
    tune: {train.lr: [0.001, 0.003, 0.01, 0.03, 0.1], model.init_scale: [0.0002, 0.002, 0.02, 0.2, 1]}
  hyt: {model: {kind: hyt}}
vary: {model.dim: [6, 32]}
tune:
  train.lr: [0.01, 0.03, 0.1]
  model.init_scale: [0.002, 0.02, 0.2, 1]
tune_seeds: 1
curvatures: [0, 10]
token_counts: [20k, 50k, 125k, 320k]
seeds: 5
