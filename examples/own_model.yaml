# HyT at c = 0 against a layer-norm transformer, on the same splits, subsets and seeds.
name: own-model
data: {source: synthetic}
model: {dim: 32, factory: "examples.layer_norm_transformer:build"}
train: {epochs: 5, optimizer: adamw, lr: 0.01}
curvatures: [0]
token_counts: [4k, 8k, 16k, 32k]
seeds: 3
vary: {model.kind: [hyt, custom]}
