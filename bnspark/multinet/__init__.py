"""Classification with one tree-shaped Bayesian network per category."""
