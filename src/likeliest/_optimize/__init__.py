"""Newton's method, BFGS, annealing and Anderson acceleration. They know no statistics."""
