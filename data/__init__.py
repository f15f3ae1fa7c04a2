"""Bundled studies, recipes and sample images."""
