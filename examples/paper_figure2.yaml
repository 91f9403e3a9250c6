# Figure 2 of the HyT paper: test RMSE at epoch 20 against training tokens, 600 trials.
name: paper-figure-2
data: {source: tweetqa}
task: {kind: answer}
curvatures: [1e-4, 1, 10]
token_counts: {start: 20k, stop: 400k, step: 20k}
seeds: 10
