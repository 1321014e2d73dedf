"""Creation of a competition directory from the user's files."""
