# The positive control: distances in a tree of 121 nodes, where hyperbolic space should win.
name: tree
data: {source: "synthetic:tree"}
task: {kind: distance}
model: {dim: 6, init_scale: 0.02}
train: {steps: 600, batch_size: 256, weight_decay: 0, schedule: linear, keep_weights: true}
tune: {train.lr: [0.003, 0.01, 0.03, 0.1, 0.3]}
curvatures: [0, 10]
token_counts: [1250, 2500, 5000, 10000]
seeds: 5
