"""Who is making a request, and what their API key, portal link or session allows."""
