train: images/train
val: images/val
test: null
names:
  0: person
  1: car
