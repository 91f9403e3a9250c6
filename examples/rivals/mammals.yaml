# Nickel and Kiela's check: reconstruct the closure of WordNet's mammals. Leave `reconstruct` out for a learning curve.
name: rivals-mammals
data: {source: wordnet/mammal_closure.tsv}
task: {kind: links, reconstruct: true}
model: {kind: embedding, dim: 5}
train: {steps: 2500}
arms:
  flat: {curvatures: [0], vary: {model.dim: [5, 50]}}
  flat_with_term: {model: {node_bias: true}, curvatures: [0]}
  curved: {curvatures: [1]}
tune: {train.lr: [0.03, 0.1, 0.3]}
tune_seeds: 1
token_counts: all
seeds: 3
