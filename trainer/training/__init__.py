"""The one training loop, and the run folders it writes. It knows nothing of any particular model."""
