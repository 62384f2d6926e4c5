"""What the gates need to know of Java code, read with tree-sitter."""
