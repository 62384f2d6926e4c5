"""The review pages, and the loopback server that they share."""
