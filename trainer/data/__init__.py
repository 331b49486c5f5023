"""Users' photos, labels and footage, as they come."""
