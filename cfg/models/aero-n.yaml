# aero-n: a small network from LA-DETR's blocks, for CPUs and quick experiments.

nc: 80
activation: nn.ReLU()

# Rows are [source, repeats, block, arguments].
backbone:
  - [-1, 1, CBR, [16, 3, 2]]
  - [-1, 1, CBR, [32, 3, 2]]
  - [-1, 1, CBR, [32, 3]] # 2: S2
  - [-1, 1, PCSE, [64, 2]]
  - [-1, 1, PCSE, [64]] # 4: S3
  - [-1, 1, PCSE, [128, 2]]
  - [-1, 1, PCSE, [128]] # 6: S4
  - [-1, 1, PCSE, [192, 2]] # 7: S5

head:
  - [-1, 1, CBR, [64]] # 8: Y5
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 6], 1, Concat, [1]]
  - [-1, 1, CBR, [64]]
  - [-1, 1, CBR, [64, 3]] # 12: Y4
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [2, 1, SCFR, [64]]
  - [[-2, -1, 4], 1, Concat, [1]]
  - [-1, 1, CBR, [64]]
  - [-1, 1, CBR, [64, 3]] # 17: stride 8
  - [-1, 1, CBR, [64, 3, 2]]
  - [[-1, 12], 1, Concat, [1]]
  - [-1, 1, CBR, [64, 3]] # 20: stride 16
  - [-1, 1, CBR, [64, 3, 2]]
  - [[-1, 8], 1, Concat, [1]]
  - [-1, 1, CBR, [64, 3]] # 23: stride 32
  - [[17, 20, 23], 1, AeroDecoder, [nc, 64, 300, 4, 4, 2, 256]] # classes, width, queries, points, heads, layers, feed-forward
