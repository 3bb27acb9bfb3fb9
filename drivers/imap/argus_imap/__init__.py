"""An SMTP and IMAP driver for Argus integration scenarios."""
