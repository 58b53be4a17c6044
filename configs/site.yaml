# Fine-tune the bundled weights on a data set that `dataset` wrote. A starting point: its rate was not tuned.
# Whatever is not set here is as in agw.yaml.
start_from: default
model:
  ibn: true
  stem_relu: true
  height: 224
  width: 112
batch:
  people: 8
optimiser:
  rate: 3e-5
  weight_decay: 0
schedule:
  epochs: 10
  warmup_epochs: 1
  decay: cosine
