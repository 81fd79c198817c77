"""The thin scikit-learn classes. No other package imports scikit-learn."""
