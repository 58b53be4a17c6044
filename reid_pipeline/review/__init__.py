"""The local web page on which an analyst searches a run and checks its links."""
