"""The operator's side: systemd, the control socket, reports and reloading."""
