"""History, change detection and reports."""
