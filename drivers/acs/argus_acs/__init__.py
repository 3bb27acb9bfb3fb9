"""An Azure Communication Services mail sender for Argus integration scenarios."""
