"""Turns a workflow into a plan, checks the plan and renders its files. Nothing here needs a connection."""
