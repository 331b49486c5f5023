"""From pixels to the seabed: lenses, tilt, scale and logs."""
