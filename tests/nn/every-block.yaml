# Every block of ours, at the smallest size.
nc: 2
backbone:
  - [-1, 1, CBR, [8, 3, 2]]
  - [-1, 1, CHMFA, [16]]
  - [-1, 1, PCSE, [16, 2]]
  - [-1, 1, PCE, [16, 2]]
  - [-1, 1, BasicBlock, [16, 2]]
head:
  - [-1, 1, MSCSA, [16, 2]]
  - [-1, 1, AGU, []]
  - [[-1, 3], 1, Concat, [1]]
  - [-1, 1, CSDA, []]
  - [1, 1, SCFR, [16]]
  - [[9, 8, 5], 1, AeroDecoder, [nc, 16, 10, 2, 2, 1, 16]]
