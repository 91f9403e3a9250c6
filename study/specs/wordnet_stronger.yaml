# Control for wordnet.yaml at its larger width: three times the steps, and tuned decay.
name: wordnet_stronger
data: {source: wordnet/mammals.tsv, resplit: true}
task: {kind: distance}
model: {dim: 32, init_scale: 0.02}
train: {steps: 4500, batch_size: 1024, optimizer: adamw, schedule: linear}
tune:
  train.lr: [0.01, 0.03]
  train.weight_decay: [0, 0.1, 1]
tune_seeds: 1
curvatures: [0, 10]
token_counts: [20k, 50k, 125k, 320k]
seeds: 4
