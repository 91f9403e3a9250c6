# The same 2,000 steps at every t, so that the slope is not partly a matter of longer training.
name: open-fixed-steps
data: {source: tweetqa}
task: {kind: answer}
train: {steps: 2000}
curvatures: [0, 1]
token_counts: [20k, 40k, 80k, 160k, 320k]
seeds: 3
