"""One file per family, and the densities that are built from families."""
