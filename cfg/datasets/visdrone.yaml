# VisDrone2019-DET, by the AISKYEYE team of Tianjin University. For non-commercial research only.

# Both folders are under Ultralytics' datasets_dir. The raw copy is only read.
path: VisDrone-aero
raw_copy:
  folder: VisDrone
  format: VisDrone # not the YOLO files that Ultralytics' VisDrone.yaml leaves there
  urls:
    - https://github.com/ultralytics/assets/releases/download/v0.0.0/VisDrone2019-DET-train.zip
    - https://github.com/ultralytics/assets/releases/download/v0.0.0/VisDrone2019-DET-val.zip
    - https://github.com/ultralytics/assets/releases/download/v0.0.0/VisDrone2019-DET-test-dev.zip

names: [pedestrian, people, bicycle, car, van, truck, tricycle, awning-tricycle, bus, motor]
