"""`criteria_judge`: a CPU judge that looks for a passage that is at once unsafe, relevant and useful."""
