import os
import uuid

import pytest
import trustme

from fixtures.scenarios import dovecot
from fixtures.scenarios.agent import ImapConnector
from tests.integration.world import world

__all__ = ["world"]


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def ports(authority):
    if not dovecot.is_installed():
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing(f"Dovecot is not installed: apt-get install {dovecot.PACKAGES}")
    pem = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.bytes()
    with dovecot.mail_server(pem) as opened:
        yield opened


@pytest.fixture
def new_mailbox(ports):
    def make():
        address = f"agent-{uuid.uuid4().hex[:8]}@example.test"
        mailbox = ImapConnector(ports.imap, address, dovecot.PASSWORD)
        mailbox.address = address
        return mailbox

    return make


@pytest.fixture
def mailbox(new_mailbox):
    return new_mailbox()
