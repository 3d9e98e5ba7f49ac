"""One study with no gold standard: the latent class model."""
