"""The YAML files: settings, site profiles and workflows."""
