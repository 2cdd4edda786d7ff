"""What the adapters of all frameworks share. Nothing here imports one."""
