# Video AGW: the image model, averaged over a clip. Evaluate with `--sampling single`.
dataset: mars
model:
  clip_length: 4
schedule:
  epochs: 400
  step_epochs: [100, 200, 300]
