"""Making renders look like footage while their labels stay true: CUT, FastCUT, CycleGAN and colour matching."""
