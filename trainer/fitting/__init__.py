"""Scene settings fitted to the user's own scans and frames."""
