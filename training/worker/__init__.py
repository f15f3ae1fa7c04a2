"""Worker processes, which alone import TensorFlow, and the means to hand them tasks."""
