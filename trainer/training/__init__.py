"""The one training loop, and the run folders it writes. It knows nothing of any particular model."""

import os

# Read when PyTorch loads. Its threads would otherwise spin while they wait, and starve each other on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
