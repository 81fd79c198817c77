"""The one way in for arrays, frames and streams."""
