"""Signing a person's command with their SSH key, and checking who signed a fetched one."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from h5i_tui.errors import BadInput
from h5i_tui.model.codec import decode, encode
from h5i_tui.model.events import Command, RunCreated
from h5i_tui.store.journal import Journal

_NAMESPACE = "h5i-tui"


def statement(created: RunCreated | None, command: Command) -> bytes:
    """What is signed: the command, the moment it was given, and which run it was given to."""
    said = json.loads(encode(command))
    for added_later in ("writer", "seq", "clock", "signature"):
        said.pop(added_later, None)
    run = created and [created.run, created.base, created.writer, created.at]
    return json.dumps([run, said], sort_keys=True).encode()


def sign[SomeCommand: Command](journal: Journal, command: SomeCommand, key: Path) -> SomeCommand:
    command = command.model_copy(update={"at": round(time.time(), 3)})
    as_written = decode(journal.secrets.redact(encode(command)))
    assert isinstance(as_written, Command)
    signed = _keygen("sign", "-f", key, stdin=statement(journal.state.created, as_written))
    if signed.returncode:
        raise BadInput(
            f"Cannot sign with {key}: {signed.stderr.decode(errors='replace').strip()}",
            remedy="Add the key to ssh-agent, or correct signing_key under [sharing].",
        )
    return command.model_copy(update={"signature": signed.stdout.decode()})


def is_signed(created: RunCreated | None, command: Command, allowed_signers: Path) -> bool:
    if not command.signature:
        return False
    with tempfile.NamedTemporaryFile("w") as signature:
        signature.write(command.signature)
        signature.flush()
        files = ("-f", allowed_signers, "-s", signature.name)
        signers = _keygen("find-principals", *files).stdout.decode().splitlines()
        said = statement(created, command)
        return any(
            _keygen("verify", *files, "-I", signer, stdin=said).returncode == 0
            for signer in signers
        )


def _keygen(
    action: str, *arguments: str | Path, stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    try:
        # With no terminal, a key that needs a passphrase fails instead of asking over the cockpit.
        return subprocess.run(
            ["ssh-keygen", "-Y", action, "-n", _NAMESPACE, *arguments],
            input=stdin,
            capture_output=True,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise BadInput(
            "Signatures need ssh-keygen, which is not on PATH.", remedy="Install OpenSSH's client."
        ) from None
