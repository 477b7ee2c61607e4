"""Grid Engine. It imports only the public kit, as a plug-in would."""
