"""Where live audio comes from: devices, and files played at their pace."""
