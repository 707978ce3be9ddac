# The training settings that the LA-DETR paper states: yolo train cfg=la-detr-paper.yaml model=... data=...
epochs: 200
batch: 4
imgsz: 640
optimizer: AdamW # the paper names none; this is RT-DETR's
lr0: 0.0001
warmup_bias_lr: 0.0
