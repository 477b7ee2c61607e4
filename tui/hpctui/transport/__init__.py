"""A framed shell, and the ways to open one."""
