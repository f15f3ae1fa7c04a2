"""`planner harden`: from images to a verified defense, on one clock."""
