"""The HTTP code that the functions behind API Gateway share: routing, keys and decoding."""
