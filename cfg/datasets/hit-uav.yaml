# HIT-UAV thermal drone frames, by Suo et al., Scientific Data 10, 227 (2023). CC BY 4.0.

# Both folders are under Ultralytics' datasets_dir. The raw copy is only read.
path: HIT-UAV-aero
raw_copy:
  folder: HIT-UAV
  urls:
    - https://github.com/suojiashun/HIT-UAV-Infrared-Thermal-Dataset/releases/download/v1.2.1/HIT-UAV.zip

names: [Person, Car, Bicycle, OtherVehicle, DontCare]
