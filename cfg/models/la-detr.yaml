# LA-DETR: RT-DETR-R18 with CHMFA, PCSE and SCFR.

nc: 80

# Rows are [source, repeats, block, arguments].
backbone:
  - [-1, 1, CBR, [32, 3, 2]]
  - [-1, 1, CBR, [32, 3]]
  - [-1, 1, CBR, [64, 3]]
  - [-1, 1, CHMFA, [64]]
  - [-1, 1, PCSE, [64, 1, True]]
  - [-1, 1, PCSE, [64]] # 5: S2
  - [-1, 1, PCSE, [128, 2]]
  - [-1, 1, PCSE, [128]] # 7: S3
  - [-1, 1, PCSE, [256, 2]]
  - [-1, 1, PCSE, [256]] # 9: S4
  - [-1, 1, PCSE, [512, 2]]
  - [-1, 1, PCSE, [512]] # 11: S5

head:
  - [-1, 1, Conv, [256, 1, 1, None, 1, 1, False]]
  - [-1, 1, AIFI, [1024, 8]]
  - [-1, 1, Conv, [256, 1, 1]] # 14: Y5
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [9, 1, Conv, [256, 1, 1, None, 1, 1, False]]
  - [[-2, -1], 1, Concat, [1]]
  - [-1, 3, RepC3, [256, 0.5]]
  - [-1, 1, Conv, [256, 1, 1]] # 19: Y4
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [7, 1, Conv, [256, 1, 1, None, 1, 1, False]]
  - [5, 1, SCFR, [128]]
  - [[-3, -2, -1], 1, Concat, [1]]
  - [-1, 3, RepC3, [256, 0.5]] # 24: stride 8
  - [-1, 1, Conv, [256, 3, 2]]
  - [[-1, 19], 1, Concat, [1]]
  - [-1, 3, RepC3, [256, 0.5]] # 27: stride 16
  - [-1, 1, Conv, [256, 3, 2]]
  - [[-1, 14], 1, Concat, [1]]
  - [-1, 3, RepC3, [256, 0.5]] # 30: stride 32
  - [[24, 27, 30], 1, AeroDecoder, [nc, 256, 300, 4, 8, 3]] # 31: classes, width, queries, points, heads, layers
