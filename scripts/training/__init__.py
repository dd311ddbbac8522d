"""Training of the dictionary that ships with the denoiser."""
