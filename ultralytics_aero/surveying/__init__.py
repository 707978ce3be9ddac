"""From a flight to a map, with one record for each object."""
