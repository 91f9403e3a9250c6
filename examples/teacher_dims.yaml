# HyT learns a frozen random HyT of its own width. Only at such small d is the paper's 1/(2d) large enough to test.
name: teacher-dims
task: {kind: teacher, curvature: 1, n: 8, noise: 0.1}
train: {steps: 3000, optimizer: adamw, lr: 3e-3, weight_decay: 0}
curvatures: [0, 1]
token_counts: {start: 128, stop: 8192, num: 4}
seeds: 3
vary: {model.dim: [2, 4, 8]}
