"""From bytes to cells, and from cells to typed columns. It knows nothing of competitions."""
