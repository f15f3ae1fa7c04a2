"""Studies: components, defenses and measured accuracies, and the files that hold them."""
