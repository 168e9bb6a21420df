"""Jobs that outlive the command that sent them to a cluster."""
