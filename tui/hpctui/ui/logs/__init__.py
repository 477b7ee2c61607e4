"""The log, details and script of the job under the cursor."""
