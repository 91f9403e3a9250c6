# The paper's model as printed, with no read-out: predict each token's fixed code. With and without weight decay.
name: open-denoise
data: {source: tweetqa}
task: {kind: denoise}
curvatures: [0, 1, 10, 100]
token_counts: [20k, 40k, 80k, 160k, 320k]
seeds: 3
vary: {train.weight_decay: [0, 5e-4]}
