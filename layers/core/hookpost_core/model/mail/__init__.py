"""The emails that warn of a failing endpoint, and the branding that they carry."""
