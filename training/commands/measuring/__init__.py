"""`planner measure`: from a recipe to a study."""
