"""Image files and arrays: decoding, raw thermal values, scaling and generated scenes."""
