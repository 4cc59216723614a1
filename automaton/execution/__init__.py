"""One run: detect, baseline, attempts, finalize."""
