"""How simulations are computed: blocks, workers, checkpoints, seeds and progress."""
