# AeroRTD: RT-DETR-R18 with PCE, MSCSA, AGU and CSDA.

nc: 80

# Rows are [source, repeats, block, arguments].
backbone:
  - [-1, 1, CBR, [32, 3, 2]]
  - [-1, 1, CBR, [32, 3]]
  - [-1, 1, CBR, [64, 3]]
  - [-1, 1, nn.MaxPool2d, [3, 2, 1]]
  - [-1, 1, PCE, [64, 1, True]]
  - [-1, 1, PCE, [64]] # 5: S2
  - [-1, 1, PCE, [128, 2]]
  - [-1, 1, PCE, [128]] # 7: S3
  - [-1, 1, PCE, [256, 2]]
  - [-1, 1, PCE, [256]] # 9: S4
  - [-1, 1, PCE, [512, 2]]
  - [-1, 1, PCE, [512]] # 11: S5

head:
  - [-1, 1, Conv, [256, 1, 1, None, 1, 1, False]]
  - [-1, 1, MSCSA, [1024, 8]]
  - [-1, 1, Conv, [256, 1, 1]] # 14: Y5
  - [-1, 1, AGU, []]
  - [9, 1, Conv, [256, 1, 1, None, 1, 1, False]]
  - [[-2, -1], 1, Concat, [1]]
  - [-1, 1, CSDA, []]
  - [-1, 3, RepC3, [256, 0.5]]
  - [-1, 1, Conv, [256, 1, 1]] # 20: Y4
  - [-1, 1, AGU, []]
  - [7, 1, Conv, [256, 1, 1, None, 1, 1, False]]
  - [[-2, -1], 1, Concat, [1]]
  - [-1, 1, CSDA, []]
  - [-1, 3, RepC3, [256, 0.5]] # 25: stride 8
  - [-1, 1, Conv, [256, 3, 2]]
  - [[-1, 20], 1, Concat, [1]]
  - [-1, 1, CSDA, []]
  - [-1, 3, RepC3, [256, 0.5]] # 29: stride 16
  - [-1, 1, Conv, [256, 3, 2]]
  - [[-1, 14], 1, Concat, [1]]
  - [-1, 1, CSDA, []]
  - [-1, 3, RepC3, [256, 0.5]] # 33: stride 32
  - [[25, 29, 33], 1, AeroDecoder, [nc, 256, 300, 4, 8, 3]] # 34: classes, width, queries, points, heads, layers
