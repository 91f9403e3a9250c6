# A claim about the Lorentz transformer needs three arms: the standard one, the flat twin and the curved one.
# Any corpus of 3.2M tokens or more will do: hyt run examples/rivals/novels.yaml --source FOLDER --set data.passages=paragraphs
name: rivals-novels
data: {source: novels/novels.jsonl.gz, vocabulary: 2048, max_length: 64, test_fraction: 0.05}
task: {kind: next_token}
model: {dim: 64, depth: 2}
train: {epochs: 1, batch_size: 32, lr: 0.01}
arms:
  standard: {model: {kind: transformer}}
  lorentz: {model: {kind: lorentz}}
  ngrams: {model: {kind: ngrams}}
curvatures: [0, 1]
token_counts: [250k, 1M, 3M]
seeds: 2
