"""The use cases, which drive schedulers over a transport."""
