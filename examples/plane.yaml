# The negative control: distances of 121 points in a square, where hyperbolic space should not win.
name: plane
data: {source: "synthetic:plane"}
task: {kind: distance}
model: {dim: 6, init_scale: 0.02}
train: {steps: 600, batch_size: 256, lr: 0.03, weight_decay: 0, schedule: linear, keep_weights: true}
curvatures: [0, 10]
token_counts: [1350, 2700, 5400, 10800]
seeds: 5
