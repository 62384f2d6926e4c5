"""Read a JavaScript or TypeScript file as tests: what they assert, and how to observe and show that."""
