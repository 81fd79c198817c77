"""Drawing from plain values, and the HTML report. Each result's plots live beside it."""
