"""Making renders look like footage, by contrastive unpaired translation (CUT; Park et al., 2020)."""
