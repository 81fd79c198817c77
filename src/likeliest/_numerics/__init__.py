"""Jets, special functions, moments, Mahalanobis distances and the thread runner."""
