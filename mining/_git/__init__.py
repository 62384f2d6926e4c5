"""Mirror a repository, and read it with git."""
