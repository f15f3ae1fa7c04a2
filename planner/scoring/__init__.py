"""The scores of defenses and mixes: average, worst case, retries, certified and replacement-induced robustness."""
