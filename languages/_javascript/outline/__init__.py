"""Read JavaScript and TypeScript source with tree-sitter."""
