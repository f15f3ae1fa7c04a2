"""The framework that the catalogue's entries are written in."""
