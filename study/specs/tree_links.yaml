# Held-out ancestors in a tree of 121 nodes.
name: tree_links
data: {source: "synthetic:tree", resplit: true}
task: {kind: links}
arms:
  table:
    model: {kind: embedding}
    train: {epochs: 1, min_steps: 500, batch_size: 64, optimizer: adamw}
    curvatures: [0, 1]
    vary: {model.dim: [6, 32]}
    tune:
      model.node_bias: [false, true]
      train.lr: [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30]
      train.weight_decay: [0, 0.1, 0.5, 2]
  sceptic:
    model: {kind: function, function: "study.sceptic.links:embedding", options: {source: "synthetic:tree"}}
    vary: {model.options.dim: [6, 32]}
    tune: {model.options.share: [0, 0.3, 1], model.options.decay: [0, 0.1, 1, 3, 10]}
  simple:
    model: {kind: function, function: "study.sceptic.links:simple", options: {source: "synthetic:tree"}}
    tune: {model.options.share: [0, 0.3, 0.6, 1]}
tune_seeds: 8  # a validation set has only some 40 pairs, and two pilots chose by its noise
token_counts: [150, 240, 380, 600]
seeds: 8
