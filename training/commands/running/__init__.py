"""`planner run`: from a schedule to a deployed repertoire."""
