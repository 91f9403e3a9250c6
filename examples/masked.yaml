# Masked language modelling on BoolQ's passages: predict the 15% of tokens that are hidden.
name: masked
data: {source: boolq, vocabulary: 1024, max_length: 32}
task: {kind: masked}
model: {dim: 32, heads: 4, head_dim: 8, hidden: 64, positions: learned, init_scale: 1}
train: {epochs: 10, batch_size: 32, optimizer: adamw, lr: 0.01, weight_decay: 0.1, schedule: linear}
curvatures: [0, 1]
token_counts: [20k, 40k, 80k, 160k, 320k]
seeds: 3
