# The network of bundled-sites.yaml learns what it and the network of teacher.yaml know together.
teacher: [checkpoints/siglip/model.safetensors, checkpoints/sites/model.safetensors]
mixed_people: 0.25
start_from: checkpoints/sites/model.safetensors
model: {ibn: true, stem_relu: true, height: 192, width: 96, reduced_width: 512}
batch: {people: 16, samples: 2}
augmentation:
  shift_px: 7
  erase: 0.1
  zoom: 0.5
  from_above: 0.2
  occlude: 0.1
  colour: 0.6
  colour_strength: 1.5
  tint: 0.35
  dim: 0.15
  compress: 0.2
  blur: 0.2
optimiser: {rate: 2e-4, weight_decay: 0, weight_averaging: 0.995}
schedule: {epochs: 46, steps_per_epoch: 50, warmup_epochs: 1, decay: cosine}
compute: {compile: true, cache_gb: 0, checkpoint_every_s: 120}
