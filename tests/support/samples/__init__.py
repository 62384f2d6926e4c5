"""Ready-made inputs: small projects, and drafts that must not be published."""
