# Held-out ancestors of the Sequence Ontology's 2,170 terms.
name: ontology_links
data: {source: ontology/so.obo, resplit: true}
task: {kind: links}
arms:
  table:
    model: {kind: embedding}
    train: {epochs: 1, min_steps: 1000, batch_size: 256, optimizer: adamw}
    curvatures: [0, 1]
    vary: {model.dim: [6, 32]}
    tune:
      model.node_bias: [false, true]
      train.lr: [0.01, 0.03, 0.1, 0.3, 1, 3]
      train.weight_decay: [0, 0.1, 0.5, 2]
  sceptic:
    model: {kind: function, function: "study.sceptic.links:embedding", options: {source: ontology/so.obo}}
    vary: {model.options.dim: [6, 32]}
    tune: {model.options.share: [0, 0.3, 1], model.options.decay: [0, 0.1, 1, 3, 10]}
  simple:
    model: {kind: function, function: "study.sceptic.links:simple", options: {source: ontology/so.obo}}
    tune: {model.options.share: [0, 0.3, 0.6, 1]}
tune_seeds: 2
token_counts: [2300, 4600, 9200, 18400]
seeds: 8
