# A check of the whole instrument: excess_rmse must fall as t^(−β/(2β + dn)), which is t^(−0.25) here.
name: known-rate
task: {kind: holder, beta: 1, d: 1, n: 2, noise: 0.3}
model: {kind: kst}
curvatures: [0]
token_counts: {start: 128, stop: 2097152, num: 15}
seeds: 5
