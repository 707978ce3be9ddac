quantize: 32
