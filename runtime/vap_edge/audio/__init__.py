"""Audio on its way to the model: devices, files, channels and rates."""
