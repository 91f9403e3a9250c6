# Nickel and Kiela's check: nothing is held out, so this measures capacity.
name: mammals_reconstruction
data: {source: wordnet/mammals.tsv}
task: {kind: links, reconstruct: true}
model: {kind: embedding}
train: {epochs: 1, min_steps: 2500}
vary: {model.dim: [5, 50], model.node_bias: [false, true]}
tune: {train.lr: [0.03, 0.1, 0.3, 1, 3]}
tune_seeds: 2
curvatures: [0, 1]
token_counts: all
seeds: 3
