"""Total variation of the first and second order: `api` has the functions."""
