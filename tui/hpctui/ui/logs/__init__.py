"""The log, details, script and use of the job under the cursor."""
