# AGW+ as the paper describes it: video AGW with dropout and no warm-up, evaluated on all frames.
# The authors' code differs: see docs/reference/recipes.md.
dataset: mars
model:
  clip_length: 4
loss:
  dropout: 0.5
schedule:
  epochs: 400
  warmup_epochs: 0
  step_epochs: [100, 200, 300]
