"""Groups detections into incidents, scores them, and keeps what analysts decide about them."""
