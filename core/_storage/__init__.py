"""File access for the store and the cache, and this machine's FIXMINE_HOME folder."""
