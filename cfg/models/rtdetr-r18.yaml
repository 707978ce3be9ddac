# RT-DETR-R18, the baseline of both papers. It ends in Ultralytics' head, so Ultralytics trains and runs it.

nc: 80

# Rows are [source, repeats, block, arguments].
backbone:
  - [-1, 1, CBR, [32, 3, 2]]
  - [-1, 1, CBR, [32, 3]]
  - [-1, 1, CBR, [64, 3]]
  - [-1, 1, nn.MaxPool2d, [3, 2, 1]]
  - [-1, 1, BasicBlock, [64, 1, True]]
  - [-1, 1, BasicBlock, [64]] # 5: S2
  - [-1, 1, BasicBlock, [128, 2]]
  - [-1, 1, BasicBlock, [128]] # 7: S3
  - [-1, 1, BasicBlock, [256, 2]]
  - [-1, 1, BasicBlock, [256]] # 9: S4
  - [-1, 1, BasicBlock, [512, 2]]
  - [-1, 1, BasicBlock, [512]] # 11: S5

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
  - [[-2, -1], 1, Concat, [1]]
  - [-1, 3, RepC3, [256, 0.5]] # 23: stride 8
  - [-1, 1, Conv, [256, 3, 2]]
  - [[-1, 19], 1, Concat, [1]]
  - [-1, 3, RepC3, [256, 0.5]] # 26: stride 16
  - [-1, 1, Conv, [256, 3, 2]]
  - [[-1, 14], 1, Concat, [1]]
  - [-1, 3, RepC3, [256, 0.5]] # 29: stride 32
  - [[23, 26, 29], 1, RTDETRDecoder, [nc, 256, 300, 4, 8, 3]] # 30: classes, width, queries, points, heads, layers
