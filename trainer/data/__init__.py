"""Pictures and video: finding, reading, writing and resizing them, and picking frames."""
