# HyT learns a frozen random HyT of its own shape, at c = 1. The rate 1/(2d) is claimed for the minimiser of the training
# loss, so there is no decay and no choice on validation: either would regularise.
name: teacher
task: {kind: teacher, curvature: 1, n: 4, noise: 0.5}
train: {steps: 8000, batch_size: 128, lr: 0.02, weight_decay: 0, schedule: linear}
vary: {model.dim: [2, 4, 8]}
curvatures: [0, 1]
token_counts: [512, 1280, 3200, 8000]
seeds: 5
