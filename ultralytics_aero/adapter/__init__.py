"""Our trainer, validator, predictor, exporter and dataset, as Ultralytics sees them."""
