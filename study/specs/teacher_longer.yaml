# Control for teacher.yaml: three times the steps, at both ends of its range of t.
name: teacher_longer
task: {kind: teacher, curvature: 1, n: 4, noise: 0.5}
train: {steps: 24000, batch_size: 128, lr: 0.02, weight_decay: 0, schedule: linear}
vary: {model.dim: [2, 4, 8]}
curvatures: [1]
token_counts: [512, 8000]
seeds: 4
