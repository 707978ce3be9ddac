# aero-s: aero-n's layout, half as wide again, with a second block at stride 16. For long training, and for many classes.

nc: 80

# Rows are [source, repeats, block, arguments].
backbone:
  - [-1, 1, Conv, [48, 5, 4]]
  - [-1, 1, Conv, [48, 3]]
  - [-1, 1, Conv, [96, 3, 2]]
  - [-1, 1, BasicBlock, [96]] # 3: S3
  - [-1, 1, Conv, [192, 3, 2]]
  - [-1, 1, BasicBlock, [192]]
  - [-1, 1, BasicBlock, [192]] # 6: S4
  - [-1, 1, Conv, [192, 3, 2]]
  - [-1, 1, Conv, [192, 3]] # 8: stride 32

head:
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 6], 1, Concat, [1]]
  - [-1, 1, Conv, [192, 1]]
  - [-1, 1, Conv, [96, 3]] # 12: stride 16
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 3], 1, Concat, [1]]
  - [-1, 1, Conv, [96, 1]]
  - [-1, 1, Conv, [96, 3]] # 16: stride 8
  - [[16, 12, 8], 1, AeroDecoder, [nc, 96, 300, 4, 4, 2, 384]] # classes, width, queries, points, heads, layers, feed-forward
