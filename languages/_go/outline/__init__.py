"""What the gates know of a Go file, read with tree-sitter."""
