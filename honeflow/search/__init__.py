"""The search for the best blend of recipes within a budget."""
