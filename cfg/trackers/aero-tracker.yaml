# Ultralytics' default tracker, with thresholds for our scores. A score estimates a box's IoU, which is low for a tiny
# object, so the usual 0.7 for a new track would leave out many that are found in every frame.
tracker_type: tracktrack
track_high_thresh: 0.4
track_low_thresh: 0.1
new_track_thresh: 0.5
track_buffer: 30
match_thresh: 0.7
gmc_method: sparseOptFlow
with_reid: false
