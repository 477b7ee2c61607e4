"""IBM Spectrum LSF, and its old fork OpenLava."""
