"""How a job's programs are started inside its allocation."""
