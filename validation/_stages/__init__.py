"""Take each candidate through the stages of a build, and cache the results."""
