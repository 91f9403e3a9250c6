# How many labels does each method need? With BANKING77 in $HYT_DATA_DIR. finetune takes 25 minutes of one core for each seed.
name: labels
data: {source: banking77/train.csv, test_source: banking77/test.csv}
arms:
  ngrams: {model: {kind: ngrams}}
  frozen: {model: {kind: frozen}, curvatures: [0]}
  finetune: {model: {kind: finetune}}
train_sizes: [493, 1238, 3086, 7714]
seeds: 5
