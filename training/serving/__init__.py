"""Trained defenses: their records, loading them, serving them and exporting them."""
