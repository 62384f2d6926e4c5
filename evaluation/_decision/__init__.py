"""Apply a claim card to results: who meets its floors, and who is chosen."""
