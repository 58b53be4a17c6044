# Two-stream visible-infrared AGW, as released.
dataset: sysu-mm01
model:
  two_stream: true
  stem_relu: true
  learn_gem_power: false
  height: 288
  width: 144
  resize: lanczos
batch:
  people: 8
  samples: 4
augmentation:
  erase: 0
loss:
  label_smoothing: 0
  centre_weight: 0
optimiser:
  kind: sgd
  rate: 0.01
  head_rate_factor: 10
schedule:
  epochs: 80
  step_epochs: [20, 50]
compute:
  cache_gb: 5
