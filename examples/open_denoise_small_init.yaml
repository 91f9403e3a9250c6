# open_denoise.yaml without weight decay, from a small initial scale and at a higher learning rate.
name: open-denoise-small-init
data: {source: tweetqa}
task: {kind: denoise}
model: {init_scale: 0.005}
train: {weight_decay: 0, lr: 3e-3}
curvatures: [0, 1, 10, 100]
token_counts: [20k, 40k, 80k, 160k, 320k]
seeds: 3
