"""Audio files, FM models, spectra, metrics and the compiled kernels."""
