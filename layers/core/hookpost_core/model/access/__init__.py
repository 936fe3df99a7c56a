"""Who is making a request, and what their key, link or session allows."""
