# A real hierarchy: distances between WordNet's 1,182 mammals.
name: wordnet
data: {source: wordnet/mammals.tsv, resplit: true}
task: {kind: distance}
train: {steps: 1500, batch_size: 1024, weight_decay: 0, schedule: linear}
vary: {model.dim: [6, 32]}
tune:
  train.lr: [0.003, 0.01, 0.03, 0.1, 0.3]
  model.init_scale: [0.0002, 0.002, 0.02, 0.2, 1]
tune_seeds: 1
curvatures: [0, 10]
token_counts: [20k, 50k, 125k, 320k]
seeds: 8
