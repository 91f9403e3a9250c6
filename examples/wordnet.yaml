# Distances between WordNet's mammals. First: python examples/wordnet_edges.py wordnet/mammals.tsv --under mammal
name: wordnet-mammals
data: {source: wordnet/mammals.tsv}
task: {kind: distance}
model: {dim: 6, init_scale: 0.02}
train: {steps: 800, batch_size: 1024, lr: 0.03, weight_decay: 0, schedule: linear, keep_weights: true}
curvatures: [0, 10]
token_counts: [20k, 40k, 80k, 160k]
seeds: 3
