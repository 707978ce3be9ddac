# A user's own network: Ultralytics' blocks among ours, and neighbours that some rewrites must leave alone.
nc: 2
backbone:
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, CHMFA, [32]]
  - [-1, 1, PCSE, [32, 2]] # 2: stride 8
  - [-1, 1, C2f, [32, True]]
  - [-1, 1, PCE, [48, 2]] # 4: stride 16
  - [-1, 1, BasicBlock, [64, 2]]
head:
  - [-1, 1, AIFI, [64, 4]] # 6: stride 32
  - [-1, 1, nn.Upsample, [None, 2, bilinear]] # does not commute with a convolution at the border
  - [4, 1, Conv, [64, 1, 1, None, 1, 1, False]] # read twice
  - [[-1, -2], 1, Concat, [1]]
  - [-1, 1, RepC3, [32]] # 10
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [8, 1, nn.Upsample, [None, 2, nearest]]
  - [3, 1, Conv, [64, 1, 1, None, 1, 1, False]]
  - [1, 1, SCFR, [16]]
  - [[13, 11, 14, 12], 1, Concat, [1]]
  - [-1, 1, Conv, [32, 1]] # 16
  - [[16, 10, 6], 1, AeroDecoder, [nc, 32, 50, 4, 4, 2, 64]]
