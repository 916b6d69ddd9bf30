"""What every other package needs: errors, files, and sizes as people type them."""
