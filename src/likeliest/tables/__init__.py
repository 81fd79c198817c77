"""Users' arrays and frames as columns, and the runners of a pass over them."""
