"""AGW and its variants: networks, checkpoints, data sets, training and evaluation."""
