"""All of a survey's SQL: each dive's work, which can be made again, and the review, which cannot."""
