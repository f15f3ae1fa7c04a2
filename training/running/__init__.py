"""`planner run`, `verify`, `predict` and `export`: from a schedule to a deployed repertoire."""
