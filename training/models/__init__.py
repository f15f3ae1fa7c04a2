"""Our networks, users' models, and their snapshots."""
