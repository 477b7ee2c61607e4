"""The built-in SSH client, on asyncssh."""

import warnings

# On import, asyncssh touches algorithms that cryptography has deprecated.
warnings.filterwarnings("ignore", module=r"asyncssh\.")
