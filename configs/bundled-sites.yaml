# The second step of the bundled weights: the network of bundled.yaml learns from several sites, through poor cameras.
# Whatever is not set here is as in agw.yaml. The commands and figures are in docs/model-card.md.
start_from: checkpoints/market/model.safetensors
model: {ibn: true, stem_relu: true, height: 192, width: 96}
batch: {people: 16, samples: 2}
augmentation:
  shift_px: 7
  erase: 0.2
  zoom: 0.5
  from_above: 0.2
  occlude: 0.1
  colour: 0.7
  colour_strength: 1.5
  tint: 0.35
  dim: 0.2
  compress: 0.25
  blur: 0.25
loss: {kind: prototypes}
optimiser: {rate: 1.5e-4, weight_decay: 0, weight_averaging: 0.99}
schedule: {epochs: 40, steps_per_epoch: 50, warmup_epochs: 1, decay: cosine}
compute: {compile: true, cache_gb: 0, checkpoint_every_s: 120}
