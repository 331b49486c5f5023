"""Every stage as one resumable command: its schedule, its stages and its report."""
