"""What `convert` and `inspect` report, and the page that shows it."""
