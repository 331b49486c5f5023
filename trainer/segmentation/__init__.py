"""Finding oysters: the segmenter, its training, its predictions and their scores."""
