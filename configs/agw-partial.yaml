# AGW for partial bodies: trained on cut images of Market-1501, evaluated on partial-reid or partial-ilids.
dataset: market1501
augmentation:
  shift_px: 0
  partial: 1
