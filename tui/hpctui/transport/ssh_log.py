"""Follows a login by what `ssh -v` writes, as ssh has no other way to tell of a push or a challenge with no prompt."""

import re
from collections import deque

from hpctui.transport.prompts import Interview

# A banner may lack its last line end, so a debug line can start anywhere.
_CHATTER = re.compile(
    r"((?:debug\d: |^OpenSSH_|^Authenticated (?:to|using|with) |^Transferred: |^Bytes per second: ).*\n?)", re.MULTILINE
)
_CHALLENGE = re.compile(r"Next authentication method: (keyboard-interactive|password)")
_SECURITY_KEY = re.compile(r"Server accepts key: .* (ECDSA|ED25519)-SK")
REFUSAL = re.compile(r"Permission denied \(|Host key verification failed|authentication failures|Authentication failed")


class SshLog:
    """The stderr of an ssh and its jump hosts, or of a ProxyCommand. It tells the interview what happens."""

    def __init__(self, host: str, interview: Interview, *, banners: bool) -> None:
        self.lines: deque[str] = deque(maxlen=100)
        """The last lines that are not for debugging."""
        self._host = host
        self._interview = interview
        self._banners = banners
        self._authenticating = self._challenged = self._in_browser = False

    def feed(self, text: str) -> None:
        """Take in what the program wrote next."""
        for at, part in enumerate(_CHATTER.split(text.replace("\r", ""))):
            if at % 2:
                self._follow(part)
            elif part.strip():
                self.lines += part.splitlines()
                self._pass_on(part)

    def _follow(self, line: str) -> None:
        if "SSH2_MSG_SERVICE_ACCEPT received" in line:
            self._authenticating, self._challenged = True, False
            self._interview.authentication_began()
        elif line.startswith("Authenticated to "):
            self._authenticating = False
            self._interview.authentication_ended()
        elif _CHALLENGE.search(line) or _SECURITY_KEY.search(line):
            self._challenged = True
            self._interview.note_person()

    def _pass_on(self, text: str) -> None:
        if self._authenticating:
            # A refusal is reported as the login's failure.
            shown = "\n".join(line for line in text.split("\n") if not REFUSAL.search(line))
            if self._challenged or self._banners:
                self._interview.tell(self._host, shown)
        elif self._in_browser or re.search("https?://", text):  # a proxy that has the user sign in on a web page
            self._interview.note_person()
            self._interview.tell(self._host, text)
            self._in_browser = True
