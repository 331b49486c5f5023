"""Class-wise style augmentation: more of a dataset's rare classes, by repainting their images in other waters."""
