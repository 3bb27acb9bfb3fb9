"""Gmail and Google Drive drivers for Argus integration scenarios."""
