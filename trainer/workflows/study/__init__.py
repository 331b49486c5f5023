"""The OysterNet paper's experiments: many small trainings, scored alike."""
