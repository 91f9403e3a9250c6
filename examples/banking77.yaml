# Classify customers' queries into 77 intents, on the official test set. docs/tasks.md says where the files go.
name: banking77
data: {source: banking77/train.csv, test_source: banking77/test.csv, columns: {label: category}}
task: {kind: classify}
model: {dim: 32, heads: 4, head_dim: 8, hidden: 64}
train: {epochs: 10, batch_size: 32, optimizer: adamw, lr: 0.03, weight_decay: 0.1, schedule: linear}
curvatures: [0, 1]
token_counts: [8k, 16k, 32k, 64k, 128k]
seeds: 3
