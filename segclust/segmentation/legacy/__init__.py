"""What only models of earlier releases use. No new fit makes any of it."""
