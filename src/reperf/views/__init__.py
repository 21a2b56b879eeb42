"""Text, pages and screens that show what `profile` computed."""
