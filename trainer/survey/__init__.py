"""From dive video or quadrat photos to counts, density and sizes."""
