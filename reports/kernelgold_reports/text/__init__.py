"""Text outputs: changes.json, summary.md, GitHub annotations and terminal lines."""
