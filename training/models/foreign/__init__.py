"""Models of other frameworks, as Keras layers. Each framework is imported only when a file needs it."""
