# A step of the bundled weights: the student goes on learning from its teachers, and from the labels again,
# with people in other clothes and on other ground. The commands and figures are in docs/model-card.md.
teacher:  # The first is named twice so that it counts double.
  - checkpoints/siglip/model.safetensors
  - checkpoints/siglip/model.safetensors
  - checkpoints/sites/model.safetensors
mixed_people: 0.25
redressed_people: 0.4
start_from: checkpoints/student/model.safetensors
model: {ibn: true, stem_relu: true, height: 192, width: 96}
batch: {people: 16, samples: 2}
augmentation:
  shift_px: 7
  erase: 0.1
  zoom: 0.5
  from_above: 0.2
  occlude: 0.1
  background: 0.5
  relight: 0.3
  colour: 0.6
  colour_strength: 1.5
  tint: 0.35
  dim: 0.1
  compress: 0.2
  blur: 0.15
loss: {beside_teachers: 0.2}
optimiser: {rate: 2.5e-4, weight_decay: 0, weight_averaging: 0.997}
schedule: {epochs: 78, steps_per_epoch: 50, warmup_epochs: 1, decay: cosine}
compute: {compile: true, cache_gb: 0, checkpoint_every_s: 120}
