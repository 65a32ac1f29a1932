"""The server's side of the rule language: it checks a document, and tries it on a recording."""
