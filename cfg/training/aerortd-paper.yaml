# The training settings that the AeroRTD paper states: yolo train cfg=aerortd-paper.yaml model=... data=...
epochs: 300
batch: 16
imgsz: 640
optimizer: AdamW
lr0: 0.0001
warmup_bias_lr: 0.0
