"""Builders, sample inputs and servers that the tests share."""
