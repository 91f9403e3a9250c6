# The paper's Table I gives a weight decay of 0.0005, and its text 0.01.
name: open-weight-decay
data: {source: tweetqa}
task: {kind: answer}
curvatures: [0, 1]
token_counts: [20k, 40k, 80k, 160k, 320k]
seeds: 3
vary: {train.weight_decay: [5e-4, 0.01]}
