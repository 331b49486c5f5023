"""From the model's counts and a person's review to estimates."""
