# The negative control: distances of 121 points in a square.
name: plane_distance
data: {source: "synthetic:plane", resplit: true}
task: {kind: distance}
arms:
  table:
    model: {kind: embedding}
    train: {epochs: 1, min_steps: 1200, batch_size: 256, optimizer: adamw}
    curvatures: [0, 10]
    vary: {model.dim: [6, 32]}
    tune:
      model.node_bias: [false, true]
      train.lr: [0.003, 0.01, 0.03, 0.1, 0.3]
      train.weight_decay: [0, 0.3, 1, 3]
tune_seeds: 2
token_counts: [1250, 2500, 5000, 10000]
seeds: 8
