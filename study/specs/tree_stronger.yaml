# Control for tree.yaml: give the flat model every chance. Four times the steps, tuned decay, and more dimensions than nodes.
name: tree_stronger
data: {source: "synthetic:tree", resplit: true}
task: {kind: distance}
model: {dim: 128, init_scale: 0.2}
train: {steps: 4800, batch_size: 256, optimizer: adamw, schedule: linear}
tune:
  train.lr: [0.01, 0.03]
  train.weight_decay: [0, 0.1, 1]
tune_seeds: 1
curvatures: [0, 10]
token_counts: [1250, 2500, 5000, 10000]
seeds: 4
