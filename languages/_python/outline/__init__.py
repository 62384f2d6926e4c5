"""Read Python source with tree-sitter."""
