"""A person's review of random plots: drawing them, editing them, and what is learnt from them."""
