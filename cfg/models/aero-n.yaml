# aero-n: plain convolutions, which a processor runs near its peak, with most of the work at strides 8 and 16.

nc: 80

# Rows are [source, repeats, block, arguments].
backbone:
  - [-1, 1, Conv, [32, 5, 4]] # straight to stride 4: a map at stride 2 costs more time than it returns
  - [-1, 1, Conv, [32, 3]]
  - [-1, 1, Conv, [64, 3, 2]]
  - [-1, 1, BasicBlock, [64]] # 3: S3
  - [-1, 1, Conv, [128, 3, 2]]
  - [-1, 1, BasicBlock, [128]] # 5: S4
  - [-1, 1, Conv, [128, 3, 2]]
  - [-1, 1, Conv, [128, 3]] # 7: stride 32

head:
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 5], 1, Concat, [1]]
  - [-1, 1, Conv, [128, 1]]
  - [-1, 1, Conv, [64, 3]] # 11: stride 16
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 3], 1, Concat, [1]]
  - [-1, 1, Conv, [64, 1]]
  - [-1, 1, Conv, [64, 3]] # 15: stride 8
  - [[15, 11, 7], 1, AeroDecoder, [nc, 64, 300, 4, 4, 2, 256]] # classes, width, queries, points, heads, layers, feed-forward
