"""The long-running service: a capture thread, an inference thread and the main thread's sockets."""
