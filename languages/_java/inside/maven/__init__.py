"""Have Maven build the project, and learn its plan from that."""
