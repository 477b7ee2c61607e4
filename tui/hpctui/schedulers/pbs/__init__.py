"""PBS Professional and OpenPBS from version 18, and Torque: two dialects of the same commands."""
