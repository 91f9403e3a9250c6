# known_rate.yaml for two degrees of smoothness and dn = 1, 2 and 4.
name: known-rates
task: {kind: holder, n: 1, noise: 0.3}
model: {kind: kst}
token_counts: {start: 64, stop: 1048576, num: 15}
seeds: 5
vary: {task.beta: [0.5, 1], task.d: [1, 2, 4]}
