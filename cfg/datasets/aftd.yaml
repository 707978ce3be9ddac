# AFTD, the airport dataset of the AeroRTD paper. It has no public download: bring your copy as VOC, COCO JSON or YOLO.

# Both folders are under Ultralytics' datasets_dir. The raw copy is only read.
path: AFTD-aero
raw_copy:
  folder: AFTD

# A copy that has other names keeps its own.
names: [aircraft, vehicle, person]
