# The last training of the bundled weights: a short one at full size, on milder changes, with Market-1501's network
# as a teacher. The commands and figures are in docs/model-card.md.
teacher:
  - checkpoints/siglip/model.safetensors
  - checkpoints/market/model.safetensors
mixed_people: 0.25
redressed_people: 0.4
start_from: checkpoints/blend/model.safetensors
model: {ibn: true, stem_relu: true, height: 224, width: 112}
batch: {people: 16, samples: 2}
augmentation:
  shift_px: 8
  erase: 0.2
  zoom: 0.3
  from_above: 0.05
  occlude: 0.05
  background: 0.3
  relight: 0.1
  colour: 0.35
  colour_strength: 1.25
  tint: 0.15
  compress: 0.05
  blur: 0.05
loss: {beside_teachers: 0.3}
optimiser: {rate: 5e-5, weight_decay: 0, weight_averaging: 0.995}
schedule: {epochs: 15, steps_per_epoch: 50, warmup_epochs: 1, decay: cosine}
compute: {compile: true, cache_gb: 0, checkpoint_every_s: 120}
