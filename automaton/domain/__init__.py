"""Records and pure functions that all layers share."""
