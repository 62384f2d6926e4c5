"""Environments from commands in the config, for any language whose tests write JUnit XML."""
