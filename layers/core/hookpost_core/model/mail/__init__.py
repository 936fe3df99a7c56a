"""The emails that warn of a failing endpoint, and the operator's branding."""
