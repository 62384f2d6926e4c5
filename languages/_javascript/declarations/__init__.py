"""Read what a Node project says about its workspaces, tools, builds and tests."""
