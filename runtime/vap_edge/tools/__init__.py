"""What helps to commission a site: `doctor`, `monitor` and `plot`."""
