"""The Unix socket: its wire format, its server and its clients."""
