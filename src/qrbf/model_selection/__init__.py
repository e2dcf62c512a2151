"""Selection of the centres and the hyperparameters."""
