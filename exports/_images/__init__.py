"""Name, build, push and prune the Docker images of tasks."""
