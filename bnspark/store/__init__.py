"""Files on any store, and the model folder."""
