"""The contract suite: tiny workflows that must mean the same on every scheduler, and what runs them."""
