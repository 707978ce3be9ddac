# aero-s: aero-n's layout, wider, with a third decoder layer. For long training, and for many classes.

nc: 80
activation: nn.ReLU()

# Rows are [source, repeats, block, arguments].
backbone:
  - [-1, 1, CBR, [16, 3, 2]] # this map is the largest, so its channels cost most time
  - [-1, 1, CBR, [48, 3, 2]]
  - [-1, 1, CBR, [48, 3]] # 2: S2
  - [-1, 1, PCSE, [96, 2]]
  - [-1, 1, PCSE, [96]] # 4: S3
  - [-1, 1, PCSE, [192, 2]]
  - [-1, 1, PCSE, [192]] # 6: S4
  - [-1, 1, PCSE, [256, 2]] # 7: S5

head:
  - [-1, 1, CBR, [128]] # 8: Y5
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 6], 1, Concat, [1]]
  - [-1, 1, CBR, [128]]
  - [-1, 1, CBR, [128, 3]] # 12: Y4
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [2, 1, SCFR, [128]]
  - [[-2, -1, 4], 1, Concat, [1]]
  - [-1, 1, CBR, [128]]
  - [-1, 1, CBR, [128, 3]] # 17: stride 8
  - [-1, 1, CBR, [128, 3, 2]]
  - [[-1, 12], 1, Concat, [1]]
  - [-1, 1, CBR, [128, 3]] # 20: stride 16
  - [-1, 1, CBR, [128, 3, 2]]
  - [[-1, 8], 1, Concat, [1]]
  - [-1, 1, CBR, [128, 3]] # 23: stride 32
  - [[17, 20, 23], 1, AeroDecoder, [nc, 128, 300, 4, 4, 3, 512]] # classes, width, queries, points, heads, layers, feed-forward
