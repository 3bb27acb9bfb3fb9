"""Make a target from a copied curl command. No error here quotes the command: it holds secrets."""
