# The first step of the bundled weights: AGW, changed to do better on cameras that it never saw.
# Whatever is not set here is as in agw.yaml. The figures are in docs/model-card.md.
dataset: market1501
model:
  ibn: true
  stem_relu: true  # As the ImageNet weights were trained.
augmentation:
  colour: 0.5
  colour_strength: 1.25
  blur: 0.1
  occlude: 0.1
optimiser:
  weight_averaging: 0.999
schedule:
  epochs: 180
  warmup_epochs: 5
  decay: cosine
compute:
  compile: true
