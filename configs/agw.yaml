# Image AGW as published (Ye et al., arXiv 2001.04193). Every setting is described in docs/reference/recipes.md.
dataset: market1501
start_from: imagenet
model:
  depth: 50
  non_local_width: 1  # As released. The paper says 512.
  height: 256
  width: 128
batch:
  people: 16
  samples: 4
augmentation:
  flip: 0.5
  shift_px: 10
  erase: 0.5
loss:
  label_smoothing: 0.1
  centre_weight: 0.0005
optimiser:
  kind: adam
  rate: 3.5e-4
  weight_decay: 5e-4
schedule:
  epochs: 120
  warmup_epochs: 10
  decay: steps
  step_epochs: [40, 70]
