"""Tables: reading their files, and turning their columns into features and targets."""
