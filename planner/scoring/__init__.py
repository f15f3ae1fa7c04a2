"""The scores of defenses and mixes: average, worst case, retries and replacement-induced robustness."""
