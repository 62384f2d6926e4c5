"""The Docker runtime, and the layers that it shares with task images."""
