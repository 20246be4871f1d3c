"""Standard inputs: the only things computed outside the network."""
