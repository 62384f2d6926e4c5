"""Where bytes are kept: folders, buckets, and this machine's cache folder."""
