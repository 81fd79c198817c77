"""What all families share, and the densities that are built from families."""
