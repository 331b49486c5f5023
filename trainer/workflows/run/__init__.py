"""Every stage as one resumable command: its plan, its stages and its report."""
