# The recipe of the light weights: the bundled network at a smaller size, taught by itself at full size.
# Whatever is not set here is as in agw.yaml. The figures are in docs/model-card.md.
dataset: market1501
teacher: default
start_from: default
model:
  ibn: true
  stem_relu: true
  height: 128
  width: 64
batch:
  people: 16
  samples: 2
augmentation:
  shift_px: 5
  erase: 0.25
  colour: 0.4
  colour_strength: 1.25
  occlude: 0.15
optimiser:
  rate: 2.5e-4
  weight_decay: 0
  weight_averaging: 0.995
schedule:
  epochs: 10
  warmup_epochs: 0
  decay: cosine
compute:
  compile: true
