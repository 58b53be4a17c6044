# A teacher that knows clothes and things from the web, tuned to tell people apart. See docs/model-card.md.
model:
  architecture: siglip2
  patch_dropout: 0.35
  height: 224
  width: 112
  mean: [0.5, 0.5, 0.5]
  std: [0.5, 0.5, 0.5]
batch: {people: 16, samples: 2}
augmentation:
  shift_px: 6
  erase: 0
  zoom: 0.5
  from_above: 0.2
  occlude: 0.1
  colour: 0.7
  colour_strength: 1.25
  tint: 0.3
  dim: 0.15
  compress: 0.2
  blur: 0.25
loss: {kind: prototypes}
optimiser: {rate: 4e-5, weight_decay: 0, weight_averaging: 0.99}
schedule: {epochs: 60, steps_per_epoch: 20, warmup_epochs: 3, decay: cosine}
compute: {compile: true, cache_gb: 0, checkpoint_every_s: 300}
