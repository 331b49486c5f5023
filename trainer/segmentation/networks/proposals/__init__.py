"""The default network: a frozen encoder, and a decoder in which every cell proposes its oyster's mask."""
