# What runs when there is no config.
datasets:
  sample: {preset: sample, stress: true}
