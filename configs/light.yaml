# The recipe of the light weights: the bundled network learns the same lessons at a smaller size.
# Whatever is not set here is as in agw.yaml. The commands and figures are in docs/model-card.md.
teacher:
  - checkpoints/siglip/model.safetensors
  - checkpoints/sites/model.safetensors
  - checkpoints/market/model.safetensors
mixed_people: 0.25
redressed_people: 0.4
start_from: checkpoints/blend/model.safetensors
model: {ibn: true, stem_relu: true, height: 128, width: 64}
batch: {people: 16, samples: 2}
augmentation:
  shift_px: 5
  erase: 0.1
  zoom: 0.4
  from_above: 0.1
  occlude: 0.1
  background: 0.4
  relight: 0.2
  colour: 0.5
  colour_strength: 1.25
  tint: 0.25
  dim: 0.05
  compress: 0.1
  blur: 0.1
loss: {beside_teachers: 0.3}
optimiser: {rate: 1.5e-4, weight_decay: 0, weight_averaging: 0.995}
schedule: {epochs: 40, steps_per_epoch: 50, warmup_epochs: 1, decay: cosine}
compute: {compile: true, cache_gb: 0, checkpoint_every_s: 120}
