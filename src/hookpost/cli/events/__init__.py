"""The commands that publish, find and erase events, and that list and resend their deliveries."""
