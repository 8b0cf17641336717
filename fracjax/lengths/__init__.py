"""Length distributions: fits, Kaplan-Meier curves, distances and rankings."""
