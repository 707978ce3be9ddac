# Settings for Ultralytics' YOLO models on a budget of minutes: every batch is a step, and there is next to no warm-up.
optimizer: MuSGD
momentum: 0.9
batch: 4
nbs: 4
rect: true
scale: 0.2
warmup_epochs: 0.1
warmup_bias_lr: 0.0
cache: ram
