"""What `inspect` finds in a model, and the page that shows it."""
