# Figure 1 of the HyT paper: test RMSE over 50 epochs, one run for each curvature.
name: paper-figure-1-boolq
data: {source: boolq}
task: {kind: answer}
train: {epochs: 50}
curvatures: [0, 1e-4, 1, 10]
token_counts: all
seeds: 1
