"""Assemble, publish and withdraw versions."""
