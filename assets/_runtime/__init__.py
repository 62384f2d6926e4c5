"""Code that the assets share: their context, batching, retries and staleness."""
