"""The censored likelihood and its solvers, batched and compiled."""
