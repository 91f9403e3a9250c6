# A joint law in size and data: `hyt show ID --law`. It needs BoolQ, as docs/own-data.md explains.
name: widths
data: {source: boolq, vocabulary: 1024, max_length: 32}
task: {kind: next_token}
model: {heads: 4, head_dim: 8, hidden: 64}
train: {epochs: 2, batch_size: 32, optimizer: adamw, lr: 0.01, weight_decay: 0.1, schedule: linear}
vary: {model.dim: [2, 4, 8]}
curvatures: [0]
token_counts: [50k, 100k, 200k, 400k, 800k]
seeds: 3
