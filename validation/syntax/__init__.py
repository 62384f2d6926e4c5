"""What validation reads from source code, through tree-sitter. One file a language."""
