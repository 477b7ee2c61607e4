"""Turns a workflow into a plan, checks the plan and renders its files."""
