# Distances between the 1,750 connected terms of the Sequence Ontology.
name: ontology_distance
data: {source: ontology/so.obo, resplit: true}
task: {kind: distance}
arms:
  table:
    model: {kind: embedding}
    train: {epochs: 1, min_steps: 1500, batch_size: 1024, optimizer: adamw}
    curvatures: [0, 10]
    vary: {model.dim: [6, 32]}
    tune:
      model.node_bias: [false, true]
      train.lr: [0.003, 0.01, 0.03, 0.1, 0.3]
      train.weight_decay: [0, 0.3, 1, 3]
  sceptic:
    model: {kind: function, function: "study.sceptic.distance:embedding"}
    vary: {model.options.dim: [6, 32]}
    tune: {model.options.power: [-0.6, -0.25, 0.25, 0.6, 1, 1.5], model.options.decay: [0, 0.02, 0.1, 0.5, 2.5]}
  simple:
    model: {kind: function, function: "study.sceptic.distance:simple"}
    tune: {model.options.sharpness: [0.25, 0.5, 1, 2]}
tune_seeds: 2
token_counts: [30k, 75k, 190k, 480k]
seeds: 8
