"""What the review file means for a published task, and which tasks most need a reader."""
