# Figure 2 on a smaller grid, with the two curvatures that it leaves out. It reuses that sweep's trials.
name: open-curvatures
data: {source: tweetqa}
task: {kind: answer}
curvatures: [0, 1e-4, 1, 10, 100]
token_counts: [20k, 40k, 80k, 160k, 320k]
seeds: 5
